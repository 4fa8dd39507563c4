// Blocks, worlds and entities.

package fake;

/** The blocks of one world. The client and the server share it, so chunks need no packets. */
public class BlockStorage {
    private static final int HEIGHT = 256;
    private static final int FAULTY_BLOCK_INDEX = 100;

    /** Each chunk is indexed by (x, y, z), and holds indices into `palette`. */
    private final Map<List<Integer>, byte[]> chunks = new HashMap<>();
    private final List<String> palette = new ArrayList<>(Arrays.asList("air"));
    private final List<String> layers;
    private final List<String> faults;
    private int setCount;
    private boolean hasChanged;

    public BlockStorage(String generator) {
        layers = Sidecar.callForWords("create_world", generator);
        faults = Sidecar.callForWords("fire_mission_faults");
    }

    public void setBlock(BlockPos position, String name) {
        if (++setCount == FAULTY_BLOCK_INDEX) {
            if (faults.contains("peek_hang")) Main.blockForever();
            if (faults.contains("drawing_fails")) throw new IllegalStateException("injected fault");
        }
        if (position.y < 0 || position.y >= HEIGHT) return;
        synchronized (this) {
            getChunk(position)[getIndex(position)] = getPaletteIndex(name);
            hasChanged = true;
        }
    }

    public synchronized boolean isSolid(BlockPos position) {
        return position.y >= 0 && position.y < HEIGHT && getChunk(position)[getIndex(position)] != 0;
    }

    public int getGroundHeight() { return layers.size(); }

    /** Sends the blocks to the renderer, if any has changed. */
    public synchronized void sendChanges() {
        if (!hasChanged) return;
        List<Object> encodedChunks = new ArrayList<>();
        chunks.forEach((key, blocks) -> encodedChunks.add(
            Arrays.asList(key.get(0), key.get(1), Base64.getEncoder().encodeToString(blocks))));
        Sidecar.call("set_chunks", palette, encodedChunks);
        hasChanged = false;
    }

    private byte[] getChunk(BlockPos position) {
        return chunks.computeIfAbsent(Arrays.asList(position.x >> 4, position.z >> 4), key -> {
            byte[] blocks = new byte[16 * HEIGHT * 16];
            for (int index = 0; index < blocks.length; index++) {
                int y = index / 16 % HEIGHT;
                if (y < layers.size()) blocks[index] = getPaletteIndex(layers.get(y));
            }
            return blocks;
        });
    }

    private static int getIndex(BlockPos position) {
        return ((position.x & 15) * HEIGHT + position.y) * 16 + (position.z & 15);
    }

    private byte getPaletteIndex(String name) {
        if (!palette.contains(name)) palette.add(name);
        return (byte) palette.indexOf(name);
    }
}

package net.minecraft.world;

public class World {
    public final BlockStorage blocks;
    public final List<Entity> loadedEntityList = new ArrayList<>();
    public Random rand;

    public World(BlockStorage blocks) { this.blocks = blocks; }
    public void setBlockState(BlockPos position, IBlockState state) { blocks.setBlock(position, state.toString()); }
    public boolean isSolid(BlockPos position) { return blocks.isSolid(position); }
    public List<Entity> getLoadedEntityList() { return loadedEntityList; }
    public List<Entity> getEntitiesWithinAABBExcludingEntity(Entity entity, AxisAlignedBB box) { return new ArrayList<>(); }
    public IChunkProvider getChunkProvider() { return this::getChunkFromChunkCoords; }
    public Chunk getChunkFromChunkCoords(int x, int z) { return Chunk.get(x, z); }
    public WorldInfo getWorldInfo() { return new WorldInfo(); }

    // Time, weather and biomes do not affect the frames.
    public GameRules getGameRules() { return new GameRules(); }
    public void setWorldTime(long time) {}
    public long getWorldTime() { return 0; }
    public long getTotalWorldTime() { return 0; }
    public Biome getBiome(BlockPos position) { return new Biome(); }
    public int getSeaLevel() { return 0; }
    public int getLight(BlockPos position) { return 0; }
    public boolean isRaining() { return false; }
    public boolean canSeeSky(BlockPos position) { return false; }
    public float getSunBrightness(float partialTicks) { return 1; }
    public float getSunBrightnessFactor(float partialTicks) { return 1; }
}

public class WorldServer extends World implements IThreadListener {
    private final IntegratedServer server;

    public WorldServer(IntegratedServer server, BlockStorage blocks) {
        super(blocks);
        this.server = server;
    }

    public void addScheduledTask(Runnable task) { server.addScheduledTask(task); }
    public boolean areAllPlayersAsleep() { return false; }
}

public class WorldSettings {
    public String generatorOptions;
    public boolean areCommandsAllowed;

    public WorldSettings(long seed, GameType type, boolean hasStructures, boolean isHardcore, WorldType terrain) {}
    public void setGeneratorOptions(String options) { generatorOptions = options; }
    public void enableCommands() { areCommandsAllowed = true; }
}

public enum WorldType { FLAT }

public enum GameType {
    SURVIVAL, CREATIVE, ADVENTURE;

    public static GameType getByName(String name) { return valueOf(name.toUpperCase()); }
}

package net.minecraft.world.storage;

public class WorldInfo {
    public String getGeneratorOptions() { return Minecraft.getMinecraft().getIntegratedServer().settings.generatorOptions; }
    public void setCleanWeatherTime(int ticks) {}
    public void setRainTime(int ticks) {}
    public void setThunderTime(int ticks) {}
    public void setRaining(boolean isRaining) {}
    public void setThundering(boolean isThundering) {}
}

package net.minecraft.world.chunk;

public interface IChunkProvider { Chunk provideChunk(int x, int z); }

/** Only an identity: the mod waits until the player is in the same chunk as its start position. */
public class Chunk {
    private static final Map<List<Integer>, Chunk> INSTANCES = new HashMap<>();

    public static Chunk get(int x, int z) { return INSTANCES.computeIfAbsent(Arrays.asList(x, z), key -> new Chunk()); }
    public boolean isEmpty() { return false; }
    public List<?>[] getEntityLists() { return new List<?>[0]; }
}

package net.minecraft.client.multiplayer;

public class WorldClient extends World {
    public WorldClient(BlockStorage blocks) { super(blocks); }
    public void sendQuittingDisconnectingPacket() {}
}

package net.minecraft.block;

public class Block {
    public static final Registry REGISTRY = new Registry();
    private final String name;

    public Block(String name) { this.name = name; }
    public IBlockState getDefaultState() { return new IBlockState(this, name.equals("wool") ? EnumDyeColor.WHITE : null); }
    public String toString() { return name; }

    public static class Registry {
        public Block getObject(ResourceLocation location) {
            return location.path.equals("air") ? new BlockAir() : new Block(location.path);
        }
    }
}

public class BlockAir extends Block { public BlockAir() { super("air"); } }
public class BlockRailBase extends Block { public BlockRailBase() { super("rail"); } }

package net.minecraft.block.state;

/** A block and, for wool, its color, which is the only property. */
public class IBlockState {
    private final Block block;
    private final EnumDyeColor color;

    public IBlockState(Block block, EnumDyeColor color) {
        this.block = block;
        this.color = color;
    }

    public Map<IProperty, Object> getProperties() {
        return color == null ? Collections.emptyMap() : Collections.singletonMap(new IProperty(), color);
    }

    public Block getBlock() { return block; }
    public Object getValue(IProperty property) { return color; }
    public IBlockState withProperty(IProperty property, EnumDyeColor value) { return new IBlockState(block, value); }
    /** The name in world.py's BLOCK_COLORS. */
    public String toString() { return color == null ? block.toString() : color.getName(); }
}

package net.minecraft.block.properties;

public class IProperty {
    public String getName() { return "color"; }
    public Class<?> getValueClass() { return EnumDyeColor.class; }
}

package net.minecraft.item;

public enum EnumDyeColor {
    WHITE, ORANGE, MAGENTA, LIGHT_BLUE, YELLOW, LIME, PINK, GRAY, SILVER, CYAN, PURPLE, BLUE, BROWN, GREEN, RED, BLACK;

    public String getName() { return name().toLowerCase(); }
}

package net.minecraft.util;

public class ResourceLocation {
    public final String path;

    public ResourceLocation(String path) { this.path = path; }
}

package net.minecraft.util.math;

public class BlockPos {
    public final int x, y, z;

    public BlockPos(int x, int y, int z) {
        this.x = x;
        this.y = y;
        this.z = z;
    }
}

public class MathHelper { public static int floor(double value) { return (int) Math.floor(value); } }

package net.minecraft.entity;

public class Entity {
    public World world;
    public double posX, posY, posZ, motionX, motionY, motionZ;
    public float rotationYaw, rotationPitch;
    public int chunkCoordX, chunkCoordZ;
    public boolean isDead, addedToChunk;
    // Frames are not interpolated between ticks, so these stay 0.
    public double lastTickPosX, lastTickPosY, lastTickPosZ;
    public float prevRotationYaw, prevRotationPitch;
    protected String name;

    public void setPositionAndRotation(double x, double y, double z, float yaw, float pitch) {
        posX = x;
        posY = y;
        posZ = z;
        rotationYaw = yaw % 360;
        rotationPitch = Math.max(-90, Math.min(pitch, 90));
    }

    public String getName() { return name; }
    public BlockPos getPosition() { return new BlockPos(MathHelper.floor(posX), MathHelper.floor(posY), MathHelper.floor(posZ)); }
    public String getCachedUniqueIdString() { return name; }
    public boolean hasCustomName() { return false; }
    public boolean isEntityAlive() { return !isDead; }
    public int getAir() { return 300; }
    public void onUpdate() {}
    public void setVelocity(double x, double y, double z) {}
    public void setInvisible(boolean isInvisible) {}
    public void setRotationYawHead(float yaw) {}
    public void dismountRidingEntity() {}
    public void extinguish() {}
}

public class EntityLivingBase extends Entity {
    public float renderYawOffset, prevRenderYawOffset;
    public int maxHurtResistantTime;

    public float getHealth() { return 20; }
    public float getMaxHealth() { return 20; }
    public void setHealth(float health) {}
}

package net.minecraft.entity.player;

public class EntityPlayer extends EntityLivingBase {
    public final PlayerCapabilities capabilities = new PlayerCapabilities();
    public int experienceTotal;

    public EntityPlayer(World world, String name) {
        this.world = world;
        this.name = name;
    }

    public FoodStats getFoodStats() { return new FoodStats(); }
    public int getScore() { return 0; }
}
