// The client: its tick, its player and its rendering.

package net.minecraft.client;

/** Inherits runGameLoop(), and the fields that it uses, from the mod's mixin. */
public class Minecraft extends com.microsoft.Malmo.Mixins.MixinMinecraftGameloop implements IThreadListener {
    public static final Logger LOGGER = new Logger();
    public static int debugFPS;
    private static Minecraft instance;

    /** Packets that the next tick applies, although they arrived after the loop ran its tasks. */
    public final Queue<Runnable> earlyPackets = new ConcurrentLinkedQueue<>();
    public GuiIngameForge ingameGUI;
    public MouseHelper mouseHelper = new MouseHelper();
    public FontRenderer fontRendererObj = new FontRenderer();
    public RenderGlobal renderGlobal = new RenderGlobal();
    public TextureManager renderEngine;
    private final Thread thread = Thread.currentThread();
    // The mod sets these three by reflection.
    private Session session = new Session("Player", "", "", "");
    private PropertyMap profileProperties;
    private RenderManager renderManager;

    public Minecraft() {
        instance = this;
        mcProfiler = new Profiler();
        mcSoundHandler = new SoundHandler();
        timer = new Timer(20);
        scheduledTasks = new ArrayDeque<>();
        framebufferMc = new Framebuffer();
        gameSettings = new GameSettings();
        guiAchievement = new GuiAchievement();
        frameTimer = new FrameTimer();
        usageSnooper = new Snooper();
        currentScreen = new GuiMainMenu();
        debugUpdateTime = getSystemTime();
        resize(Display.getWidth(), Display.getHeight());
    }

    public void runTick() {
        while (!earlyPackets.isEmpty()) earlyPackets.remove().run();
        MinecraftForge.EVENT_BUS.post(new TickEvent.ClientTickEvent(TickEvent.Phase.START));
        if (player != null && !isGamePaused) player.onUpdate();
        MinecraftForge.EVENT_BUS.post(new TickEvent.ClientTickEvent(TickEvent.Phase.END));
    }

    public void launchIntegratedServer(String directory, String name, WorldSettings settings) {
        loadWorld(null);
        theIntegratedServer = new IntegratedServer(settings);
        new Thread(theIntegratedServer, "Server thread").start();
        while (!theIntegratedServer.serverIsRunning) Main.sleep(1);
        displayGuiScreen(null);
        IntegratedServer server = theIntegratedServer;
        server.addScheduledTask(() -> server.logIn(session.getUsername()));
    }

    /** Stops the server and unloads the world. Only a null `newWorld` is supported. */
    public void loadWorld(WorldClient newWorld) {
        if (world != null) MinecraftForge.EVENT_BUS.post(new WorldEvent.Unload(world));
        if (theIntegratedServer != null) {
            theIntegratedServer.initiateShutdown();
            while (!theIntegratedServer.serverStopped) Main.sleep(1);
        }
        theIntegratedServer = null;
        world = null;
        player = null;
    }

    public void displayGuiScreen(GuiScreen screen) {
        MinecraftForge.EVENT_BUS.post(new GuiOpenEvent(screen));
        currentScreen = screen;
    }

    public void addScheduledTask(Runnable task) {
        synchronized (scheduledTasks) {
            scheduledTasks.add(new FutureTask<>(task, null));
        }
    }

    private void resize(int width, int height) {
        displayWidth = width;
        displayHeight = height;
    }

    public static Minecraft getMinecraft() { return instance; }
    public static long getSystemTime() { return System.currentTimeMillis(); }
    public boolean isCallingFromMinecraftThread() { return Thread.currentThread() == thread; }
    public boolean isGamePaused() { return isGamePaused; }
    public boolean isSingleplayer() { return theIntegratedServer != null; }
    public IntegratedServer getIntegratedServer() { return theIntegratedServer; }
    public NetHandlerPlayClient getConnection() { return player == null ? null : player.connection; }
    public Session getSession() { return session; }
    public Framebuffer getFramebuffer() { return framebufferMc; }
    public ISaveFormat getSaveLoader() { return new ISaveFormat(); }
    public IResourceManager getResourceManager() { return null; }
    public RenderItem getRenderItem() { return null; }
    public int getLimitFramerate() { return 0; }
    public boolean isFramerateLimitBelowMax() { return true; }
    public void shutdown() { Runtime.getRuntime().halt(0); }
    public void updateDisplay() {}
    public void checkGLError(String message) {}
    public void displayDebugInfo(long elapsedTime) {}
}

package net.minecraft.util;

/** Counts the ticks that are due. The mod's WrappedTimer copies all of these fields. */
public class Timer {
    public int elapsedTicks, counter;
    public float ticksPerSecond, elapsedPartialTicks, renderPartialTicks, timerSpeed;
    public long lastSyncSysClock = MinecraftServer.getCurrentTimeMillis(), lastSyncHRClock;
    public double lastHRTime, timeSyncAdjustment;

    public Timer(float ticksPerSecond) { this.ticksPerSecond = ticksPerSecond; }

    public void updateTimer() {
        long time = MinecraftServer.getCurrentTimeMillis();
        elapsedPartialTicks += (time - lastSyncSysClock) * ticksPerSecond / 1000;
        lastSyncSysClock = time;
        elapsedTicks = Math.min((int) elapsedPartialTicks, 10);
        elapsedPartialTicks %= 1;
    }
}

public interface IThreadListener { void addScheduledTask(Runnable task); }

public class Util {
    /** As in the game, an exception in `task` is only logged. */
    public static void runTask(FutureTask<?> task, Logger logger) {
        task.run();
        try {
            task.get();
        } catch (ExecutionException | InterruptedException error) {
            logger.error("Error executing task", error);
        }
    }
}

public class Session {
    private final String username;

    public Session(String username, String id, String token, String type) { this.username = username; }
    public String getUsername() { return username; }
    public String getPlayerID() { return ""; }
    public String getToken() { return ""; }
    public void setProperties(PropertyMap properties) {}
}

package net.minecraft.profiler;

public class Profiler {
    public boolean profilingEnabled;
    /** The last section that was started. It tells the server where the client's loop is. */
    public volatile String section = "";

    public void startSection(String name) { section = name; }
    public void endStartSection(String name) {}
    public void endSection() {}
}

package net.minecraft.client.entity;

public class EntityPlayerSP extends EntityPlayer {
    public final NetHandlerPlayClient connection = new NetHandlerPlayClient();
    public boolean hasNightVision;
    private final EntityPlayerMP serverPlayer;

    public EntityPlayerSP(WorldClient world, EntityPlayerMP serverPlayer) {
        super(world, serverPlayer.getName());
        this.serverPlayer = serverPlayer;
        setPositionAndRotation(serverPlayer.posX, serverPlayer.posY, serverPlayer.posZ, 0, 0);
    }

    /** Falls for one tick. The velocity is updated last, so a fall starts one tick late. */
    public void onUpdate() {
        double y = posY + motionY;
        for (int level = MathHelper.floor(posY); level >= y; level--) {
            if (world.isSolid(new BlockPos(MathHelper.floor(posX), level - 1, MathHelper.floor(posZ)))) {
                y = level;
                motionY = 0;
                break;
            }
        }
        posY = y;
        motionY = (motionY - 0.08) * 0.98;
        isDead |= posY < -64; // even in Creative mode
        addedToChunk = true;
        chunkCoordX = MathHelper.floor(posX) >> 4;
        chunkCoordZ = MathHelper.floor(posZ) >> 4;
    }

    public void sendChatMessage(String text) {
        serverPlayer.server.addScheduledTask(() -> serverPlayer.connection.processChatMessage(text));
    }

    public StatisticsManager getStatFileWriter() { return new StatisticsManager(); }
}

package net.minecraft.client.renderer;

public class EntityRenderer {
    private final Minecraft client;

    public EntityRenderer(Minecraft client, IResourceManager resources) { this.client = client; }

    public void updateCameraAndRender(float partialTicks, long time) {
        if (client.world != null) renderWorld(partialTicks, time);
    }

    public void renderWorld(float partialTicks, long time) {
        if (com.microsoft.Malmo.Utils.TimeHelper.SyncManager.isSynchronous() && Framebuffer.isRecording) {
            List<String> faults = Sidecar.callForWords("begin_step");
            if (faults.contains("hang")) Main.blockForever();
            if (faults.contains("crash")) throw new NullPointerException();
            if (faults.contains("out_of_memory")) throw new OutOfMemoryError();
            if (faults.contains("done")) client.player.isDead = true;
            if (faults.contains("no_frame")) return;
        }
        MinecraftForge.EVENT_BUS.post(new RenderWorldLastEvent());
    }

    public void renderStreamIndicator(float partialTicks) {}
}

package net.minecraft.client.shader;

public class Framebuffer {
    /** Whether the mod's video producer has a framebuffer, as it does during a mission. */
    public static boolean isRecording;

    public Framebuffer() {}
    public Framebuffer(int width, int height, boolean hasDepth) { isRecording = true; }

    public void deleteFramebuffer() {
        isRecording = false;
        Sidecar.call("end_mission");
    }

    public void bindFramebuffer(boolean setsViewport) {}
    public void unbindFramebuffer() {}
    public void framebufferRender(int width, int height) {}
    public void framebufferRenderExt(int width, int height, boolean disablesBlending) {}
}

package org.lwjgl.opengl;

public class GL11 {
    public static final int GL_RGB = 0x1907, GL_UNSIGNED_BYTE = 0x1401;

    /** Renders the player's view. Frames are rendered on demand, since most are never read. */
    public static void glReadPixels(int x, int y, int width, int height, int format, int type, ByteBuffer pixels) {
        Minecraft client = Minecraft.getMinecraft();
        if (width != client.displayWidth || height != client.displayHeight) throw Main.reportUnsupported();
        EntityPlayerSP player = client.player;
        client.world.blocks.sendChanges();
        List<Object> pose = Arrays.asList(
            player.posX, player.posY, player.posZ, player.rotationYaw, player.rotationPitch);
        pixels.duplicate().put(Sidecar.call("render_frame", height, width, pose, player.hasNightVision));
    }
}

public class Display {
    private static DisplayMode mode = new DisplayMode(854, 480);

    public static void setDisplayMode(DisplayMode newMode) throws LWJGLException { mode = newMode; }
    public static int getWidth() { return mode.width; }
    public static int getHeight() { return mode.height; }
    public static int getX() { return 0; }
    public static int getY() { return 0; }
    public static boolean isCreated() { return true; }
    public static boolean isCloseRequested() { return false; }
    public static void setLocation(int x, int y) {}
    public static void setResizable(boolean isResizable) {}
    public static void sync(int frameRate) { Main.sleep(50 / Main.TIME_SCALE); }
}

public class DisplayMode {
    final int width, height;

    public DisplayMode(int width, int height) {
        this.width = width;
        this.height = height;
    }
}
