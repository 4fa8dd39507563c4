import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.stream.Collectors;
import javax.tools.*;

/**
 * Compiles the mod against the fake, which lacks most of Minecraft's API.
 *
 * <p>Usage: Pruner MOD_SOURCE_DIRECTORY FAKE_SOURCE_DIRECTORY CLASS_DIRECTORY
 *
 * <p>A statement of the mod that does not compile is replaced, with the rest of its block, by a
 * call that crashes the game. An import or member whose declaration does not compile is removed.
 * So every statement of the mod that runs is unmodified. Line numbers are preserved.
 */
public class Pruner {
    private static final String CRASH = "throw fake.Main.reportUnsupported();";
    private static final int MAX_PASS_COUNT = 30;

    public static void main(String[] arguments) throws Exception {
        Path modDirectory = Paths.get(arguments[0]);
        List<File> files = listSources(modDirectory);
        files.addAll(listSources(Paths.get(arguments[1])));
        List<String> options = Arrays.asList(
            "-d", arguments[2], "-cp", arguments[2], "-g", "-proc:none", "-nowarn",
            "-encoding", "ISO-8859-1", "-Xmaxerrs", "100000", "-XDshouldStopPolicyIfError=FLOW");
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        for (int pass = 0; pass < MAX_PASS_COUNT; pass++) {
            DiagnosticCollector<JavaFileObject> diagnostics = new DiagnosticCollector<>();
            StandardJavaFileManager manager = compiler.getStandardFileManager(null, null, null);
            JavacTask task = (JavacTask) compiler.getTask(
                null, manager, diagnostics, options, null, manager.getJavaFileObjectsFromFiles(files));
            Iterable<? extends CompilationUnitTree> units = task.parse();
            task.analyze();
            List<Diagnostic<? extends JavaFileObject>> errors = diagnostics.getDiagnostics().stream()
                .filter(diagnostic -> diagnostic.getKind() == Diagnostic.Kind.ERROR)
                .collect(Collectors.toList());
            if (errors.isEmpty()) {
                task.generate();
                return;
            }
            boolean hasChanged = false;
            for (CompilationUnitTree unit : units) {
                if (Paths.get(unit.getSourceFile().toUri()).startsWith(modDirectory)) {
                    hasChanged |= pruneFile(unit, Trees.instance(task).getSourcePositions(), errors);
                }
            }
            if (!hasChanged) throw new AssertionError("the fake does not compile: " + errors);
        }
        throw new AssertionError("errors remain after " + MAX_PASS_COUNT + " passes");
    }

    private static List<File> listSources(Path directory) throws Exception {
        return Files.walk(directory).filter(path -> path.toString().endsWith(".java"))
            .map(Path::toFile).collect(Collectors.toList());
    }

    /** Rewrites the file of `unit` without the code that causes `errors`. */
    private static boolean pruneFile(
        CompilationUnitTree unit, SourcePositions positions,
        List<Diagnostic<? extends JavaFileObject>> errors
    ) throws Exception {
        List<Edit> edits = new ArrayList<>();
        for (Diagnostic<? extends JavaFileObject> error : errors) {
            if (error.getSource() == unit.getSourceFile()) edits.add(findEdit(unit, positions, error));
        }
        if (edits.isEmpty()) return false;
        edits.sort(Comparator.<Edit>comparingInt(edit -> edit.start).thenComparingInt(edit -> -edit.end));
        Path path = Paths.get(unit.getSourceFile().toUri());
        String source = new String(Files.readAllBytes(path), StandardCharsets.ISO_8859_1);
        StringBuilder result = new StringBuilder();
        int offset = 0;
        for (Edit edit : edits) {
            if (edit.start < offset) continue; // inside the previous edit
            result.append(source, offset, edit.start).append(edit.replacement);
            result.append(source.substring(edit.start, edit.end).replaceAll("[^\n]", ""));
            offset = edit.end;
        }
        result.append(source.substring(offset));
        Files.write(path, result.toString().getBytes(StandardCharsets.ISO_8859_1));
        return true;
    }

    /** Returns the edit of the innermost statement or declaration that contains `error`. */
    private static Edit findEdit(
        CompilationUnitTree unit, SourcePositions positions, Diagnostic<?> error
    ) {
        String replacement = error.getCode().equals("compiler.err.unreachable.stmt") ? "" : CRASH;
        Edit[] innermost = {null};
        new TreeScanner<Void, Tree>() {
            @Override
            public Void scan(Tree tree, Tree parent) {
                if (tree == null) return null;
                long start = positions.getStartPosition(unit, tree);
                long end = positions.getEndPosition(unit, tree);
                if (tree != unit && (error.getPosition() < start || error.getPosition() >= end)) {
                    return null;
                }
                if (parent instanceof BlockTree) {
                    innermost[0] = new Edit(start, positions.getEndPosition(unit, parent) - 1, replacement);
                } else if (parent instanceof CaseTree && tree instanceof StatementTree) {
                    innermost[0] = new Edit(start, positions.getEndPosition(unit, parent), replacement);
                } else if (parent instanceof IfTree && tree instanceof StatementTree) {
                    innermost[0] = new Edit(start, end, CRASH);
                } else if (parent == unit
                    || parent instanceof ClassTree && ((ClassTree) parent).getMembers().contains(tree)) {
                    innermost[0] = new Edit(start, end, "");
                }
                return super.scan(tree, tree);
            }
        }.scan(unit, null);
        return Objects.requireNonNull(innermost[0], error.toString());
    }

    private static class Edit {
        final int start;
        final int end;
        final String replacement;

        Edit(long start, long end, String replacement) {
            this.start = (int) start;
            this.end = (int) end;
            this.replacement = replacement;
        }
    }
}
