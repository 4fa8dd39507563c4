// Classes without behavior: the mod calls them, but they affect neither poses nor frames.

package com.mojang.authlib.properties;
public class Property { public Property(String name, String value) {} }
public class PropertyMap extends HashMap<String, Property> {}

package net.minecraft.client;
public class AnvilConverterException extends Exception {}

package net.minecraft.client.audio;
public class SoundHandler { public void setListener(EntityPlayer player, float partialTicks) {} }

package net.minecraft.client.gui;
public class FontRenderer { public void drawStringWithShadow(String text, int x, int y, int color) {} }
public class GuiScreen { public boolean doesGuiPauseGame() { return true; } }
public class GuiGameOver extends GuiScreen {}
public class GuiIngameMenu extends GuiScreen {}
public class GuiMainMenu extends GuiScreen {}
public class ScaledResolution {
    public ScaledResolution(Minecraft client) {}
    public int getScaledWidth() { return 0; }
    public int getScaledHeight() { return 0; }
}

package net.minecraft.client.gui.achievement;
public class GuiAchievement { public void updateAchievementWindow() {} }

package net.minecraft.client.network;
public class NetHandlerPlayClient { public NetworkManager getNetworkManager() { return new NetworkManager(); } }

package net.minecraft.client.renderer;
public class GlStateManager {
    public static void pushMatrix() {}
    public static void popMatrix() {}
    public static void clear(int mask) {}
    public static void enableDepth() {}
    public static void enableTexture2D() {}
}
public class OpenGlHelper {
    public static int GL_FRAGMENT_SHADER, GL_VERTEX_SHADER;
    public static int glCreateProgram() { return 0; }
    public static void glAttachShader(int program, int shader) {}
    public static void glLinkProgram(int program) {}
    public static boolean useVbo() { return false; }
}
public class RenderGlobal { private RenderManager renderManager; }
public class RenderItem {}

package net.minecraft.client.renderer.chunk;
public class RenderChunk { public static int renderChunksUpdated; }

package net.minecraft.client.renderer.entity;
public class RenderManager { public RenderManager(TextureManager textures, RenderItem items) {} }

package net.minecraft.client.renderer.texture;
public class TextureManager {}

package net.minecraft.client.resources;
public interface IResourceManager {}

package net.minecraft.client.settings;
public class GameSettings {
    public boolean pauseOnLostFocus, hideGUI, showDebugInfo, showDebugProfilerChart, enableVsync, fancyGraphics;
    public int thirdPersonView, limitFramerate, clouds;
    public float gammaSetting;
    public KeyBinding[] keyBindings = {};

    public enum Options {
        FRAMERATE_LIMIT;

        public float getValueMax() { return 0; }
    }
}
public class KeyBinding {
    public KeyBinding(String description, int keyCode, String category) {}
    public boolean isKeyDown() { return false; }
    public boolean isPressed() { return false; }
}

package net.minecraft.entity.item;
public class EntityItem extends Entity {}

package net.minecraft.entity.player;
public class PlayerCapabilities { public boolean isFlying; }

package net.minecraft.init;
public class Blocks { public static Block LOG, LOG2; }
public class Items { public static Item COAL; }

package net.minecraft.item;
public class Item {
    public static Random itemRand;
    public static Item getItemFromBlock(Block block) { return null; }
}
public class ItemStack { public ItemStack(Item item) {} }

package net.minecraft.item.crafting;
public class FurnaceRecipes {
    public static FurnaceRecipes instance() { return new FurnaceRecipes(); }
    public Map<ItemStack, ItemStack> getSmeltingList() { return new HashMap<>(); }
    public void addSmeltingRecipeForBlock(Block block, ItemStack result, float experience) {}
}

package net.minecraft.network;
public class NetworkManager {
    public boolean hasNoChannel() { return false; }
    public boolean isChannelOpen() { return true; }
}
public class ServerStatusResponse {
    public static class Version { public Version(String name, int protocol) {} }
    public void setVersion(Version version) {}
    public void setServerDescription(TextComponentString text) {}
}

package net.minecraft.profiler;
public class Snooper {
    public void addMemoryStatsToSnooper() {}
    public boolean isSnooperRunning() { return true; }
}

package net.minecraft.stats;
public class StatBase {}
public class StatList {
    public static StatBase WALK_ONE_CM, CROUCH_ONE_CM, SPRINT_ONE_CM, SWIM_ONE_CM, FALL_ONE_CM, CLIMB_ONE_CM,
        FLY_ONE_CM, DIVE_ONE_CM, MINECART_ONE_CM, BOAT_ONE_CM, PIG_ONE_CM, HORSE_ONE_CM, AVIATE_ONE_CM;
    public static StatBase[] ALL_STATS = {};
}
public class StatisticsManager { public int readStat(StatBase statistic) { return 0; } }
public class StatisticsManagerServer { public void readStatFile() {} }

package net.minecraft.util;
public class DamageSource {}
public class FoodStats {
    public void addStats(int food, float saturation) {}
    public int getFoodLevel() { return 20; }
    public float getSaturationLevel() { return 5; }
}
public class FrameTimer { public void addFrame(long nanoseconds) {} }
public class MouseHelper { public void ungrabMouseCursor() {} }

package net.minecraft.util.math;
public class AxisAlignedBB { public AxisAlignedBB(double... corners) {} }

package net.minecraft.util.text;
public class TextComponentString { public TextComponentString(String text) {} }
public enum TextFormatting { BLUE, GREEN }

package net.minecraft.world;
public class GameRules { public void setOrCreateGameRule(String name, String value) {} }

package net.minecraft.world.biome;
public class Biome {
    public static int getIdForBiome(Biome biome) { return 1; }
    public String getBiomeName() { return "Plains"; }
    public float getTemperature() { return 0; }
    public float getRainfall() { return 0; }
}

package net.minecraft.world.storage;
public class ISaveFormat {
    public void flushCache() {}
    public List<WorldSummary> getSaveList() throws AnvilConverterException { return new ArrayList<>(); }
}
public class WorldSummary {}

package net.minecraftforge.client;
public class GuiIngameForge { public GuiIngameForge(Minecraft client) {} }

package net.minecraftforge.fml.client;
public class FMLClientHandler {
    public static FMLClientHandler instance() { return new FMLClientHandler(); }
    public File getSavesDir() { return new File("saves"); }
}

package net.minecraftforge.fml.common;
public class StartupQuery { public static class AbortedException extends RuntimeException {} }

package org.lwjgl.input;
public class Mouse { public static void setGrabbed(boolean isGrabbed) {} }

package org.spongepowered.asm.mixin;
public @interface Mixin { Class<?> value(); }
public @interface Overwrite {}
