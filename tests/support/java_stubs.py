"""Java stubs of the game's libraries, and a program that opens the mod's ports."""

_LOOKUP_PACKAGE = "org.apache.logging.log4j.core.lookup"
PLUGIN_LIST = "org/apache/logging/log4j/core/config/plugins/Log4j2Plugins.dat"

# In the sources below, # is a placeholder for the class name.
# These are the minimum that MineRL's three listeners need to compile.
_GAME_STUBS = {
    "com.microsoft.Malmo.MalmoMod": """class # {
        public static String ENV_CONFIGS, DIAGNOSTIC_CONFIGS; }""",
    "com.microsoft.Malmo.Client.ClientStateMachine": "class # { static void exitJava() {} }",
    "com.microsoft.Malmo.Client.MalmoModClient": """class # {
        public enum InputType {}
        protected Object originalMouseHelper; }""",
    "com.microsoft.Malmo.MissionHandlerInterfaces.IWantToQuit": """interface # {
        boolean doIWantToQuit(com.microsoft.Malmo.Schemas.MissionInit mission);
        void prepare(com.microsoft.Malmo.Schemas.MissionInit mission);
        void cleanup();
        String getOutcome(); }""",
    "com.microsoft.Malmo.Schemas.MissionInit": "class # {}",
    "com.microsoft.Malmo.Utils.LogHelper": """class # {
        public static void debug(String text) {}
        public static void error(String text, Exception error) {} }""",
    "com.microsoft.Malmo.Utils.TimeHelper": """class # { public static class SyncManager {
        public static int role;
        public static SyncManager clientTick, serverTick;
        public void requestAndWait() {}
        public static void setSynchronous(boolean on) {}
        public static boolean isSynchronous() { return true; }
        public static boolean hasServerFiredPistol() { return true; } } }""",
    "net.minecraft.client.Minecraft": """class # {
        public Object mouseHelper;
        public net.minecraft.client.gui.GuiScreen currentScreen;
        public static # getMinecraft() { return null; }
        public void addScheduledTask(Runnable task) {} }""",
    "net.minecraft.client.gui.GuiScreen": "class # {}",
    "net.minecraft.client.multiplayer.ServerData": "class # { public #(Object... args) {} }",
    "net.minecraft.profiler.Profiler": """class # {
        public static class Result {
            public String profilerName, totalUsePercentage, usePercentage; }
        public boolean profilingEnabled;
        public void startSection(String name) {}
        public void endSection() {}
        public java.util.List<Result> getProfilingData(String name) { return null; } }""",
    "net.minecraftforge.common.config.Configuration": """class # {
        public # get(String... args) { return this; }
        public boolean getBoolean() { return true; }
        public String getString(Object... args) { return null; } }""",
    "net.minecraftforge.fml.client.FMLClientHandler": """class # {
        public static # instance() { return null; }
        public net.minecraft.client.Minecraft getClient() { return null; }
        public void setupServerList() {}
        public void connectToServer(Object screen, Object server) {} }""",
    "org.apache.commons.lang3.StringUtils": """class # {
        public static String repeat(String text, int count) { return text; } }""",
    "org.apache.commons.lang3.time.DateFormatUtils": """class # {
        public static String format(Object date, String format) { return format; } }""",
    "org.apache.commons.lang3.time.FastDateFormat": """class # {
        public static # getInstance(String format, Object zone) { return null; }
        public String format(Object date) { return null; } }""",
}

# Log4j 2.0-beta9 references JndiLookup in two ways: directly, and through its plugin list.
_LOG4J_STUBS = {
    f"{_LOOKUP_PACKAGE}.DateLookup": "class # {}",
    f"{_LOOKUP_PACKAGE}.JndiLookup": "class # {}",
    f"{_LOOKUP_PACKAGE}.Interpolator": f"""class # {{
        public static void main(String[] args) throws Exception {{
        System.out.println(new JndiLookup().getClass().getSimpleName());
        java.io.InputStream list = #.class.getResourceAsStream("/{PLUGIN_LIST}");
        String plugin = new java.io.DataInputStream(list).readUTF();
        System.out.println(Class.forName(plugin).getSimpleName()); }} }}""",
}

# Opens the mod's three ports until stdin closes. It uses reflection, as it is compiled first.
_LISTENER_PROBE = {
    "probe.Listen": """class # { public static void main(String[] args) throws Exception {
        String mod = "com.microsoft.Malmo.";
        Object inRange = Class.forName(mod + "Utils.TCPUtils")
            .getMethod("getSocketInRange", int.class, int.class, boolean.class)
            .invoke(null, 20000, 30000, true);
        Thread poller = (Thread) Class.forName(mod + "Utils.TCPInputPoller")
            .getConstructor(int.class, String.class).newInstance(0, "poller");
        poller.start();
        Class<?> server = Class.forName(mod + "Client.MalmoEnvServer");
        Object serving = server.getConstructors()[0].newInstance("0.37.0", 0, poller, null);
        new Thread(() -> {
            try { server.getMethod("serve").invoke(serving); }
            catch (Exception e) { System.exit(1); }
        }).start();
        System.in.read();
        ((java.net.ServerSocket) inRange).close();
        System.exit(0); } }"""
}


def write_stubs(directory):
    """Write the Java source of every class into `directory`, and return the files' paths."""
    files = []
    for name, source in (_GAME_STUBS | _LOG4J_STUBS | _LISTENER_PROBE).items():
        package, _, class_name = name.rpartition(".")
        files.append(directory / f"{class_name}.java")
        files[-1].write_text(f"package {package}; public {source.replace('#', class_name)}")
    return files


def encode_plugin_list():
    """Return a plugin list that names JndiLookup, in the format of Java's `writeUTF`."""
    name = f"{_LOOKUP_PACKAGE}.JndiLookup".encode()
    return len(name).to_bytes(2) + name
