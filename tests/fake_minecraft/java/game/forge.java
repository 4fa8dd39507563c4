// Forge: the mod loader, its configuration files, the event bus and the mod's network channel.

package net.minecraftforge.fml.common;

public class Loader {
    private static final Loader INSTANCE = new Loader();

    public static Loader instance() { return INSTANCE; }
    public ModContainer activeModContainer() { return new ModContainer(); }

    public void loadMod() {
        com.microsoft.Malmo.MalmoMod mod = new com.microsoft.Malmo.MalmoMod();
        com.microsoft.Malmo.MalmoMod.instance = mod;
        // These two classes have the annotation @Mod.EventBusSubscriber.
        MinecraftForge.EVENT_BUS.register(com.microsoft.Malmo.Utils.SeedHelper.class);
        MinecraftForge.EVENT_BUS.register(com.microsoft.Malmo.Utils.TimeHelper.class);
        mod.preInit(new FMLPreInitializationEvent());
        mod.init(new FMLInitializationEvent());
    }
}

public class ModContainer { public String getVersion() { return "0.37.0"; } }
public class ModMetadata { public String version = "0.37.0"; }

public @interface Mod {
    String modid();
    String guiFactory();

    @interface EventHandler {}
    @interface EventBusSubscriber {}
    @interface Instance { String value(); }
}

public class FMLCommonHandler {
    public static FMLCommonHandler instance() { return new FMLCommonHandler(); }
    public MinecraftServer getMinecraftServerInstance() { return Minecraft.getMinecraft().getIntegratedServer(); }
    public void onRenderTickStart(float partialTicks) { MinecraftForge.EVENT_BUS.post(new TickEvent.RenderTickEvent(TickEvent.Phase.START)); }
    public void onRenderTickEnd(float partialTicks) { MinecraftForge.EVENT_BUS.post(new TickEvent.RenderTickEvent(TickEvent.Phase.END)); }
    public void exitJava(int status, boolean isForced) { System.exit(status); }
    public void handleServerStarted() {}
    public void handleServerStopping() {}
    public void handleServerStopped() {}
    public void expectServerStopped() {}
}

package net.minecraftforge.fml.common.event;

public class FMLInitializationEvent { public Side getSide() { return Side.CLIENT; } }

public class FMLPreInitializationEvent extends FMLInitializationEvent {
    public ModMetadata getModMetadata() { return new ModMetadata(); }
    public File getModConfigurationDirectory() { return new File("config"); }
}

package net.minecraftforge.fml.relauncher;

public enum Side {
    CLIENT, SERVER;

    public boolean isClient() { return this == CLIENT; }
    public boolean isServer() { return this == SERVER; }
}

public @interface SideOnly { Side value(); }

package net.minecraftforge.common.config;

/** Reads entries of the form `category { T:key=value }`, where T is a type code. */
public class Configuration {
    private final File file;
    private String text = "";

    public Configuration(File file) { this.file = file; }

    public void load() {
        try {
            if (file.exists()) text = new String(java.nio.file.Files.readAllBytes(file.toPath()));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    public Value get(String category, String key, Object defaultValue) {
        Matcher entry = Pattern.compile("(?m)^" + category + " \\{[^}]*^\\s*\\w:" + key + "=(.*)$").matcher(text);
        return new Value(entry.find() ? entry.group(1) : defaultValue.toString());
    }

    public String getString(String key, String category, String defaultValue, String comment, String[] choices) {
        return get(category, key, defaultValue).getString();
    }

    public static class Value {
        private final String text;

        Value(String text) { this.text = text; }
        public String getString() { return text; }
        public int getInt() { return Integer.parseInt(text); }
        public boolean getBoolean() { return Boolean.parseBoolean(text); }
    }
}

package net.minecraftforge.common;

public class MinecraftForge { public static final EventBus EVENT_BUS = new EventBus(); }

package net.minecraftforge.fml.common.eventhandler;

/** Calls listeners on the posting thread, by priority and then in order of registration. */
public class EventBus {
    private volatile List<Map.Entry<Object, Method>> listeners = new ArrayList<>();

    /** Registers the instance methods of `target`, or its static methods if it is a class. */
    public synchronized void register(Object target) {
        if (listeners.stream().anyMatch(listener -> listener.getKey() == target)) return;
        List<Map.Entry<Object, Method>> updated = new ArrayList<>(listeners);
        boolean isClass = target instanceof Class;
        for (Method method : (isClass ? (Class<?>) target : target.getClass()).getMethods()) {
            if (method.isAnnotationPresent(SubscribeEvent.class) && Modifier.isStatic(method.getModifiers()) == isClass) {
                updated.add(new AbstractMap.SimpleEntry<>(target, method));
            }
        }
        updated.sort(Comparator.comparing(listener -> listener.getValue().getAnnotation(SubscribeEvent.class).priority()));
        listeners = updated;
    }

    public synchronized void unregister(Object target) {
        List<Map.Entry<Object, Method>> updated = new ArrayList<>(listeners);
        updated.removeIf(listener -> listener.getKey() == target);
        listeners = updated;
    }

    public void post(Event event) {
        for (Map.Entry<Object, Method> listener : listeners) {
            try {
                if (listener.getValue().getParameterTypes()[0].isInstance(event)) {
                    listener.getValue().invoke(listener.getKey(), event);
                }
            } catch (ReflectiveOperationException error) {
                throw new RuntimeException(error);
            }
        }
    }
}

public class Event {}
public enum EventPriority { HIGHEST, HIGH, NORMAL, LOW, LOWEST }

@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME)
public @interface SubscribeEvent { EventPriority priority() default EventPriority.NORMAL; }

package net.minecraftforge.fml.common.gameevent;

public class TickEvent extends Event {
    public enum Phase { START, END }

    public final Side side;
    public final Phase phase;

    TickEvent(Side side, Phase phase) {
        this.side = side;
        this.phase = phase;
    }

    public static class ClientTickEvent extends TickEvent { public ClientTickEvent(Phase phase) { super(Side.CLIENT, phase); } }
    public static class RenderTickEvent extends TickEvent { public RenderTickEvent(Phase phase) { super(Side.CLIENT, phase); } }
    public static class ServerTickEvent extends TickEvent { public ServerTickEvent(Phase phase) { super(Side.SERVER, phase); } }
}

public class PlayerEvent {
    public static class PlayerLoggedInEvent extends Event {
        public final EntityPlayer player;

        public PlayerLoggedInEvent(EntityPlayer player) { this.player = player; }
    }
}

package net.minecraftforge.event.world;

public class WorldEvent extends Event {
    private final World world;

    WorldEvent(World world) { this.world = world; }
    public World getWorld() { return world; }

    public static class Load extends WorldEvent { public Load(World world) { super(world); } }
    public static class Unload extends WorldEvent { public Unload(World world) { super(world); } }
}

package net.minecraftforge.client.event;

public class RenderWorldLastEvent extends Event { public float getPartialTicks() { return 0; } }

public class GuiOpenEvent extends Event {
    private final GuiScreen screen;

    public GuiOpenEvent(GuiScreen screen) { this.screen = screen; }
    public GuiScreen getGui() { return screen; }
}

package net.minecraftforge.fml.common.network;

public enum NetworkRegistry {
    INSTANCE;

    public SimpleNetworkWrapper newSimpleChannel(String name) { return new SimpleNetworkWrapper(); }
}

public class ByteBufUtils {
    public static int readVarInt(ByteBuf buffer, int maxSize) { return buffer.readInt(); }
    public static void writeVarInt(ByteBuf buffer, int value, int maxSize) { buffer.writeInt(value); }
}

package net.minecraftforge.fml.common.network.simpleimpl;

/** Serializes each message, and calls its handler at once. The handlers schedule their work. */
public class SimpleNetworkWrapper {
    private final Map<List<Object>, Class<?>> handlerClasses = new HashMap<>(); // by message class and side

    public void registerMessage(Class<?> handlerClass, Class<?> messageClass, int id, Side side) {
        handlerClasses.put(Arrays.asList(messageClass, side), handlerClass);
    }

    public void sendTo(IMessage message, EntityPlayerMP player) { deliver(message, new MessageContext(Side.CLIENT, null)); }

    public void sendToServer(IMessage message) {
        IntegratedServer server = Minecraft.getMinecraft().getIntegratedServer();
        if (server == null) return;
        for (EntityPlayerMP player : server.getPlayerList().getPlayers()) {
            deliver(message, new MessageContext(Side.SERVER, player.connection));
        }
    }

    @SuppressWarnings("unchecked")
    private void deliver(IMessage message, MessageContext context) {
        try {
            ByteBuf buffer = new ByteBuf();
            message.toBytes(buffer);
            IMessage copy = message.getClass().newInstance();
            copy.fromBytes(buffer);
            Class<?> handlerClass = handlerClasses.get(Arrays.asList(message.getClass(), context.side));
            ((IMessageHandler<IMessage, ?>) handlerClass.newInstance()).onMessage(copy, context);
        } catch (ReflectiveOperationException error) {
            throw Main.reportUnsupported();
        }
    }
}

public interface IMessage {
    void fromBytes(ByteBuf buffer);
    void toBytes(ByteBuf buffer);
}

public interface IMessageHandler<Request extends IMessage, Reply extends IMessage> {
    Reply onMessage(Request message, MessageContext context);
}

public class MessageContext {
    public final Side side;
    private final NetHandlerPlayServer connection;

    MessageContext(Side side, NetHandlerPlayServer connection) {
        this.side = side;
        this.connection = connection;
    }

    public NetHandlerPlayServer getServerHandler() { return connection; }
}
