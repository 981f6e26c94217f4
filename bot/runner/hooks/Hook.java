package flakybot;

import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** An agent in every JVM of the project's command. It reports Maven or Gradle as that starts. */
public final class Hook {
  private static final int RUN = 75;

  /** The option is a file that holds the command of report.py, one word a line. */
  public static void premain(String option, java.lang.instrument.Instrumentation unused)
      throws Exception {
    String main = System.getProperty("sun.java.command", "");
    String runner;
    if (main.matches("(?s)\\S*(classworlds\\.launcher\\.Launcher|MavenWrapperMain)( .*)?")) {
      runner = "maven";
    } else if (main.matches(
        "(?s)(\\S*\\.Gradle(Wrapper)?Main|[^\\n]*gradle-(wrapper|gradle-cli-main[^ ]*)\\.jar)( .*)?")) {
      runner = "gradle";
    } else {
      return;
    }
    List<String> command = new ArrayList<>(Files.readAllLines(Paths.get(option)));
    command.addAll(Arrays.asList(runner, "{}"));
    command.add(Paths.get(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(arguments(main));
    int code = new ProcessBuilder(command).inheritIO().start().waitFor();
    if (code != RUN) Runtime.getRuntime().halt(code);
  }

  private static List<String> arguments(String main) throws Exception {
    Path exact = Paths.get("/proc/self/cmdline");
    if (Files.exists(exact)) {
      List<String> words = Arrays.asList(new String(Files.readAllBytes(exact)).split("\0"));
      return words.subList(1, words.size());
    }
    // Elsewhere the JVM gives the program's arguments only as one string.
    List<String> words = new ArrayList<>(ManagementFactory.getRuntimeMXBean().getInputArguments());
    words.removeIf(word -> word.contains("flakybot-hook.jar"));
    String path = System.getProperty("java.class.path");
    boolean isJar = main.startsWith(path);
    words.addAll(Arrays.asList(isJar ? "-jar" : "-cp", path));
    words.addAll(Arrays.asList(main.substring(isJar ? path.length() : 0).trim().split(" ")));
    return words;
  }
}
