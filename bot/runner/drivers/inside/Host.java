package flakybot;

import java.io.File;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.TimeZone;

/**
 * Runs the tests that a file lists as `class::method`, and reports the last one's result.
 *
 * <p>Given a folder of requests and the project's class folders too, it makes one run for each
 * request, with a new loader for those folders. See ../reloading.py.
 */
public final class Host {
  private static final PrintStream OUT = new PrintStream(new FileOutputStream(FileDescriptor.out));

  /** What became of one method, over all its cases. */
  static final class Result {
    Throwable error;
    boolean passed;
    String skipped = "JUnit did not run it";
  }

  public static void main(String[] arguments) throws Exception {
    List<String> tests = Files.readAllLines(Paths.get(arguments[0]));
    if (arguments.length == 1) {
      run(tests, Host.class.getClassLoader());
      Runtime.getRuntime().exit(0);
    }
    URL[] folders = new URL[arguments.length - 2];
    for (int n = 0; n < folders.length; n++) folders[n] = new File(arguments[n + 2]).toURI().toURL();
    Properties properties = System.getProperties();
    Locale locale = Locale.getDefault();
    TimeZone zone = TimeZone.getDefault();
    for (int runs = 0; ; runs++) {
      for (int waited = 0; !new File(arguments[1], "" + runs).exists(); waited++) {
        if (waited > 600_000) Runtime.getRuntime().exit(0);
        Thread.sleep(1);
      }
      System.setProperties((Properties) properties.clone());
      Locale.setDefault(locale);
      TimeZone.setDefault(zone);
      run(tests, new URLClassLoader(folders, Host.class.getClassLoader()));
      Thread.interrupted();
    }
  }

  private static void run(List<String> tests, ClassLoader loader) throws Exception {
    Thread.currentThread().setContextClassLoader(loader);
    Result result = null;
    // Neighbours of one class run together, so that they share its set-up as they do in CI.
    for (int next = 0; next < tests.size(); ) {
      String owner = tests.get(next).split("::")[0];
      List<String> methods = new ArrayList<>();
      while (next < tests.size() && tests.get(next).startsWith(owner + "::")) {
        methods.add(tests.get(next++).substring(owner.length() + 2));
      }
      result = new Result();
      try {
        Engine.run(Class.forName(owner, false, loader), methods, result);
      } catch (ClassNotFoundException missing) {
        result.skipped = owner + " was not compiled";
      }
    }
    StringWriter trace = new StringWriter();
    if (result.error != null) result.error.printStackTrace(new PrintWriter(trace));
    String outcome = result.error != null ? "failed" : result.passed ? "passed" : "skipped";
    String message = result.error != null ? "" + result.error : result.passed ? "" : result.skipped;
    OUT.print("FLAKYBOT-RESULT " + outcome + " " + encode(message) + " " + encode(trace) + "\n");
    OUT.flush();
  }

  private static String encode(Object text) {
    return Base64.getEncoder().encodeToString(text.toString().getBytes(StandardCharsets.UTF_8));
  }
}
