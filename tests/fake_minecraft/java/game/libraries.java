// The parts of Gson, Netty and other libraries that the mod uses.

package com.google.gson;

public class JsonElement {
    /** Returns the JSON text of a map, list, string, number, boolean or JsonElement. */
    public static String encode(Object value) {
        if (value instanceof String) {
            return '"' + ((String) value).replace("\\", "\\\\").replace("\"", "\\\"")
                .replace("\n", "\\n").replace("\t", "\\t") + '"';
        }
        if (value instanceof List) {
            StringJoiner text = new StringJoiner(",", "[", "]");
            ((List<?>) value).forEach(item -> text.add(encode(item)));
            return text.toString();
        }
        if (value instanceof Map) {
            StringJoiner text = new StringJoiner(",", "{", "}");
            ((Map<?, ?>) value).forEach((key, item) -> text.add(encode(key) + ":" + encode(item)));
            return text.toString();
        }
        return String.valueOf(value);
    }

    public long getAsLong() { return Long.parseLong(toString()); }
    public String getAsString() { return toString(); }
}

public class JsonPrimitive extends JsonElement {
    private final Object value;

    public JsonPrimitive(Object value) { this.value = value; }
    public String getAsString() { return value.toString(); }
    public String toString() { return encode(value); }
}

public class JsonArray extends JsonElement {
    private final List<JsonElement> items = new ArrayList<>();

    public void add(JsonElement item) { items.add(item); }
    public String toString() { return encode(items); }
}

public class JsonObject extends JsonElement {
    private final Map<String, JsonElement> members = new LinkedHashMap<>();

    public void add(String key, JsonElement value) { members.put(key, value); }
    public void addProperty(String key, Object value) { add(key, new JsonPrimitive(value)); }
    public boolean has(String key) { return members.containsKey(key); }
    public JsonElement get(String key) { return members.get(key); }
    public String toString() { return encode(members); }
}

package io.netty.buffer;

/** A queue of values. A read of a different type than was written throws. */
public class ByteBuf {
    final Queue<Object> values = new ArrayDeque<>();

    public void writeInt(int value) { values.add(value); }
    public void writeFloat(float value) { values.add(value); }
    public void writeDouble(double value) { values.add(value); }
    public void writeBoolean(boolean value) { values.add(value); }
    public int readInt() { return (Integer) values.remove(); }
    public float readFloat() { return (Float) values.remove(); }
    public double readDouble() { return (Double) values.remove(); }
    public boolean readBoolean() { return (Boolean) values.remove(); }
}

public class ByteBufOutputStream extends DataOutputStream {
    public ByteBufOutputStream(ByteBuf buffer) {
        super(new OutputStream() {
            public void write(int value) { buffer.values.add((byte) value); }
        });
    }
}

public class ByteBufInputStream extends DataInputStream {
    public ByteBufInputStream(ByteBuf buffer) {
        super(new InputStream() {
            public int read() { return (Byte) buffer.values.remove() & 255; }
        });
    }
}

package org.apache.logging.log4j;

public class LogManager { public static Logger getLogger() { return new Logger(); } }

public class Logger {
    public void warn(String message, Object... arguments) { System.out.println(message); }

    public void error(String message, Throwable error) {
        System.out.println(message);
        error.printStackTrace();
    }
}

package org.apache.commons.lang3;

public class ArrayUtils {
    public static <T> T[] addAll(T[] first, T[] second) {
        T[] result = Arrays.copyOf(first, first.length + second.length);
        System.arraycopy(second, 0, result, first.length, second.length);
        return result;
    }
}

package org.lwjgl;

public class BufferUtils { public static ByteBuffer createByteBuffer(int size) { return ByteBuffer.allocate(size); } }
public class LWJGLException extends Exception {}

package net.minecraft.launchwrapper;

public class Launch {
    public static final Map<String, Object> blackboard = Collections.singletonMap("fml.deobfuscatedEnvironment", true);
}
