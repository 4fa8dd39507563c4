// The integrated server: its tick, its player, and its packets to the client.

package net.minecraft.server;

/** Inherits run(), and the fields that it uses, from the mod's mixin. */
public abstract class MinecraftServer extends com.microsoft.Malmo.Mixins.MixinMinecraftServerRun
        implements Runnable, IThreadListener {
    protected final PlayerList playerList = new PlayerList();
    protected int tickCounter;
    protected Thread thread;

    public static long getCurrentTimeMillis() { return System.currentTimeMillis() * Main.TIME_SCALE; }
    public boolean isCallingFromMinecraftThread() { return Thread.currentThread() == thread; }
    public World getEntityWorld() { return worlds[0]; }
    public PlayerList getPlayerList() { return playerList; }
    public int getTickCounter() { return tickCounter; }

    public String[] getOnlinePlayerNames() {
        return playerList.getPlayers().stream().map(Entity::getName).toArray(String[]::new);
    }

    public void initiateShutdown() { serverRunning = false; }
    public void stopServer() { MinecraftForge.EVENT_BUS.post(new WorldEvent.Unload(worlds[0])); }
    public File getDataDirectory() { return new File("."); }
    public void applyServerIconToResponse(ServerStatusResponse response) {}
    public void setOnlineMode(boolean isOnline) {}
    public void systemExitNow() {}
}

package net.minecraft.server.integrated;

public class IntegratedServer extends MinecraftServer {
    public final WorldSettings settings;
    private final Minecraft client = Minecraft.getMinecraft();
    private final Queue<FutureTask<?>> tasks = new ConcurrentLinkedQueue<>();

    public IntegratedServer(WorldSettings settings) {
        this.settings = settings;
        serverRunning = true;
        statusResponse = new ServerStatusResponse();
    }

    public boolean init() {
        thread = Thread.currentThread();
        worlds = new WorldServer[] {new WorldServer(this, new BlockStorage(settings.generatorOptions))};
        MinecraftForge.EVENT_BUS.post(new WorldEvent.Load(worlds[0]));
        return true;
    }

    public void tick() {
        if (client.getConnection() != null && client.isGamePaused()) {
            runTasks();
            return;
        }
        waitForClientLoop();
        MinecraftForge.EVENT_BUS.post(new TickEvent.ServerTickEvent(TickEvent.Phase.START));
        tickCounter++;
        runTasks();
        for (EntityPlayerMP player : playerList.getPlayers()) player.connection.sendDuePackets();
        MinecraftForge.EVENT_BUS.post(new TickEvent.ServerTickEvent(TickEvent.Phase.END));
    }

    public void logIn(String name) {
        EntityPlayerMP player = new EntityPlayerMP(this, name);
        playerList.playerEntityList.add(player);
        client.addScheduledTask(() -> {
            client.world = new WorldClient(worlds[0].blocks);
            client.player = new EntityPlayerSP(client.world, player);
            client.world.loadedEntityList.add(client.player);
        });
        MinecraftForge.EVENT_BUS.post(new PlayerEvent.PlayerLoggedInEvent(player));
    }

    public void addScheduledTask(Runnable task) { tasks.add(new FutureTask<>(task, null)); }
    public boolean getPublic() { return false; }

    private void runTasks() {
        while (!tasks.isEmpty()) Util.runTask(tasks.remove(), Minecraft.LOGGER);
    }

    /**
     * After a step, the client's loop runs its scheduled tasks while the server starts its tick.
     * This lets the client always win that race, so that latencies are reproducible.
     */
    private void waitForClientLoop() {
        long deadline = System.currentTimeMillis() + 1000;
        while (com.microsoft.Malmo.Utils.TimeHelper.SyncManager.isSynchronous()
            && !client.mcProfiler.section.equals("waitForTick")
            && System.currentTimeMillis() < deadline) {
            java.util.concurrent.locks.LockSupport.parkNanos(50_000);
        }
    }
}

package net.minecraft.server.management;

public class PlayerList {
    public final List<EntityPlayerMP> playerEntityList = new CopyOnWriteArrayList<>();

    public List<EntityPlayerMP> getPlayers() { return playerEntityList; }

    public EntityPlayerMP getPlayerByUsername(String name) {
        return playerEntityList.stream().filter(player -> player.getName().equals(name)).findAny().orElse(null);
    }

    public StatisticsManagerServer getPlayerStatsFile(EntityPlayer player) { return new StatisticsManagerServer(); }
    public void sendMessage(TextComponentString text) {}
}

package net.minecraft.entity.player;

public class EntityPlayerMP extends EntityPlayer {
    public final IntegratedServer server;
    public final NetHandlerPlayServer connection = new NetHandlerPlayServer(this);
    private int respawnInvulnerabilityTicks; // the mod sets it by reflection

    public EntityPlayerMP(IntegratedServer server, String name) {
        super(server.worlds[0], name);
        this.server = server;
        setPositionAndRotation(-200.5, world.blocks.getGroundHeight(), 300.5, 0, 0);
    }

    public void setPositionAndUpdate(double x, double y, double z) {
        Minecraft.getMinecraft().addScheduledTask(connection.createTeleportPacket(
            x, y, z, rotationYaw, rotationPitch, EnumSet.noneOf(SPacketPlayerPosLook.EnumFlags.class)));
    }

    public void setGameType(GameType type) {}
    public void sendPlayerAbilities() {}
    public void onUpdateEntity() {}
}

package net.minecraft.network;

public class NetHandlerPlayServer {
    /** The latency that results from the mod's loops: the third reply shows a command's effect. */
    private static final int DEFAULT_LATENCY_TICKS = 2;
    private static final Pattern NIGHT_VISION = Pattern.compile(
        "/effect (\\S+) (?:minecraft:)?night_vision (\\d+) \\d+ (?:true|false)");
    private static final int MAX_EFFECT_SECONDS = 1_000_000;

    public EntityPlayerMP playerEntity;
    private final Queue<Map.Entry<Integer, Runnable>> delayedPackets = new ArrayDeque<>(); // by due tick

    public NetHandlerPlayServer(EntityPlayerMP player) { playerEntity = player; }

    public void setPlayerLocation(
        double x, double y, double z, float yaw, float pitch, Set<SPacketPlayerPosLook.EnumFlags> relative
    ) {
        sendWithFaults("teleport", createTeleportPacket(x, y, z, yaw, pitch, relative));
    }

    /** Runs the command that grants night vision. As in the game, an invalid one has no effect. */
    public void processChatMessage(String text) {
        Matcher effect = NIGHT_VISION.matcher(text);
        if (!effect.matches()) throw Main.reportUnsupported();
        if (playerEntity.server.settings.areCommandsAllowed
            && Arrays.asList("@p", playerEntity.getName()).contains(effect.group(1))
            && Long.parseLong(effect.group(2)) <= MAX_EFFECT_SECONDS) {
            sendWithFaults("chat", () -> Minecraft.getMinecraft().player.hasNightVision = true);
        }
    }

    public Runnable createTeleportPacket(
        double x, double y, double z, float yaw, float pitch, Set<SPacketPlayerPosLook.EnumFlags> relative
    ) {
        return () -> {
            Entity player = Minecraft.getMinecraft().player;
            if (!relative.contains(SPacketPlayerPosLook.EnumFlags.Y)) player.motionY = 0;
            player.setPositionAndRotation(
                x + (relative.contains(SPacketPlayerPosLook.EnumFlags.X) ? player.posX : 0),
                y + (relative.contains(SPacketPlayerPosLook.EnumFlags.Y) ? player.posY : 0),
                z + (relative.contains(SPacketPlayerPosLook.EnumFlags.Z) ? player.posZ : 0),
                yaw + (relative.contains(SPacketPlayerPosLook.EnumFlags.Y_ROT) ? player.rotationYaw : 0),
                pitch + (relative.contains(SPacketPlayerPosLook.EnumFlags.X_ROT) ? player.rotationPitch : 0));
        };
    }

    public void sendDuePackets() {
        while (!delayedPackets.isEmpty() && delayedPackets.peek().getKey() <= playerEntity.server.getTickCounter()) {
            Minecraft.getMinecraft().addScheduledTask(delayedPackets.remove().getValue());
        }
    }

    private void sendWithFaults(String trigger, Runnable packet) {
        String latency = Sidecar.callForWords("sample_latency", trigger).get(0);
        if (latency.equals("dropped")) return;
        int extraTicks = Integer.parseInt(latency) - DEFAULT_LATENCY_TICKS;
        if (extraTicks < 0 && delayedPackets.isEmpty()) {
            Minecraft.getMinecraft().earlyPackets.add(packet);
        } else {
            int dueTick = playerEntity.server.getTickCounter() + extraTicks;
            delayedPackets.add(new AbstractMap.SimpleEntry<>(dueTick, packet));
        }
    }
}

package net.minecraft.network.play.server;

public class SPacketPlayerPosLook { public enum EnumFlags { X, Y, Z, Y_ROT, X_ROT } }
