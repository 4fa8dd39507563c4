// The entry point, the connection to the Python sidecar, and the scaled clock.

package fake;

public class Main {
    public static final int TIME_SCALE = 4; // game seconds per real second, between steps
    private static final long LIFETIME_MILLISECONDS = 900_000; // so that a test cannot leak a game

    public static void main(String[] arguments) throws Exception {
        restrictToLoopback();
        new java.util.Timer(true).schedule(new TimerTask() {
            public void run() { Runtime.getRuntime().halt(1); }
        }, LIFETIME_MILLISECONDS);
        try {
            Minecraft client = new Minecraft();
            Loader.instance().loadMod();
            while (true) client.runGameLoop();
        } catch (Throwable error) {
            System.out.println("---- Minecraft Crash Report ----");
            error.printStackTrace();
            Runtime.getRuntime().halt(255);
        }
    }

    /** Crashes the game and fails the test. It does not throw, since the mod catches exceptions. */
    public static Error reportUnsupported() {
        StringWriter stackTrace = new StringWriter();
        new Error("the fake does not support this call").printStackTrace(new PrintWriter(stackTrace));
        System.out.println(stackTrace);
        Sidecar.call("report_unsupported", stackTrace.toString());
        Runtime.getRuntime().halt(70);
        return null;
    }

    public static void sleep(long milliseconds) {
        java.util.concurrent.locks.LockSupport.parkNanos(milliseconds * 1_000_000);
    }

    public static void blockForever() {
        while (true) sleep(1000);
    }

    private static void restrictToLoopback() {
        System.setSecurityManager(new SecurityManager() {
            public void checkPermission(java.security.Permission permission) {}

            public void checkConnect(String host, int port) {
                if (!host.equals("localhost") && !host.equals("127.0.0.1")) reportUnsupported();
            }
        });
    }
}

/** Calls the methods of `Sidecar` in sidecar.py, which renders frames and selects faults. */
public class Sidecar {
    private static PrintStream requests;
    private static DataInputStream replies;

    public static synchronized byte[] call(Object... methodAndArguments) {
        try {
            if (requests == null) {
                requests = new PrintStream(new FileOutputStream(System.getProperty("fake.requests")));
                replies = new DataInputStream(new FileInputStream(System.getProperty("fake.replies")));
            }
            requests.print(JsonElement.encode(Arrays.asList(methodAndArguments)) + "\n");
            byte[] reply = new byte[replies.readInt()];
            replies.readFully(reply);
            return reply;
        } catch (IOException error) {
            error.printStackTrace();
            Runtime.getRuntime().halt(70);
            return null;
        }
    }

    public static List<String> callForWords(Object... methodAndArguments) {
        return Arrays.asList(new String(call(methodAndArguments)).split(" "));
    }
}

// A class named Thread in one of the mod's packages shadows java.lang.Thread there.

package com.microsoft.Malmo.Client;

public class Thread extends java.lang.Thread {
    public Thread(String name) { super(name); }
    public Thread(Runnable task) { super(task); }
    public static void yield() { Main.sleep(2); }

    /** Shortens the 10 s sleep before each new world to 0.1 s. */
    public static void sleep(long milliseconds) throws InterruptedException {
        Main.sleep(milliseconds / 100);
    }
}

package com.microsoft.Malmo.Mixins;

public class Thread {
    public static void yield() {}
    public static void sleep(long milliseconds) { Main.sleep(milliseconds / Main.TIME_SCALE); }
}

package com.microsoft.Malmo.Utils;

public class Thread extends java.lang.Thread {
    private static final int MAX_WAIT_MILLISECONDS = 5;
    private static final ThreadLocal<Integer> OBSERVED_VERSION = ThreadLocal.withInitial(() -> 0);
    private static int tickState, version;

    public Thread() {}
    public Thread(Runnable task) { super(task); }

    /**
     * Sleeps until a tick is requested or completed. Three threads of the mod busy-wait for that
     * with yield(), which would starve parallel tests.
     */
    public static synchronized void yield() {
        int state = (TimeHelper.SyncManager.clientTick.executing ? 1 : 0)
            + (TimeHelper.SyncManager.serverTick.executing ? 2 : 0);
        if (state != tickState) {
            tickState = state;
            version++;
            Thread.class.notifyAll();
        } else if (OBSERVED_VERSION.get() == version) {
            try {
                Thread.class.wait(MAX_WAIT_MILLISECONDS);
            } catch (InterruptedException error) {
                throw new AssertionError(error);
            }
        }
        OBSERVED_VERSION.set(version);
    }
}
