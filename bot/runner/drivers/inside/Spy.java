package flakybot;

import java.io.File;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/** An agent that writes down how Maven or Gradle started the JVM that loads the test's class. */
public final class Spy implements ClassFileTransformer {
  private final String wanted = System.getenv("FLAKYBOT_SPY_CLASS").replace('.', '/');
  private final Instrumentation instrumentation;
  private volatile Map<Object, Object> properties;
  private ClassLoader testLoader;

  private Spy(Instrumentation instrumentation) {
    this.instrumentation = instrumentation;
  }

  public static void premain(String unused, Instrumentation instrumentation) {
    Spy spy = new Spy(instrumentation);
    instrumentation.addTransformer(spy);
    Runtime.getRuntime().addShutdownHook(new Thread(spy::write));
    Thread watch = new Thread(spy::endAHang);
    watch.setDaemon(true);
    watch.start();
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    if (properties == null && name != null && name.startsWith(wanted)) {
      testLoader = loader;
      properties = new HashMap<>(System.getProperties()); // before any test has changed them
    }
    return null;
  }

  private void endAHang() {
    try {
      while (properties == null) Thread.sleep(200);
      Thread.sleep(Long.parseLong(System.getenv("FLAKYBOT_SPY_MILLISECONDS")));
      System.exit(1);
    } catch (InterruptedException ended) {
      // The JVM is ending by itself.
    }
  }

  private void write() {
    if (properties == null) return;
    String notes = System.getenv("FLAKYBOT_SPY_NOTES");
    try (OutputStream out = new FileOutputStream(notes + ".draft")) {
      for (String path : classPath()) note(out, "path", path);
      for (String one : ManagementFactory.getRuntimeMXBean().getInputArguments()) {
        note(out, "argument", one);
      }
      for (Object one : properties.entrySet()) note(out, "property", one);
      for (Object one : System.getenv().entrySet()) note(out, "variable", one);
    } catch (Exception error) {
      error.printStackTrace();
      return;
    }
    new File(notes + ".draft").renameTo(new File(notes));
  }

  private Set<String> classPath() throws Exception {
    Set<String> paths = new LinkedHashSet<>();
    String listed = (String) properties.getOrDefault("surefire.test.class.path", "");
    if (listed.isEmpty() && testLoader instanceof URLClassLoader) {
      for (URL url : ((URLClassLoader) testLoader).getURLs()) paths.add(pathOf(url));
    } else {
      if (listed.isEmpty()) listed = (String) properties.get("java.class.path");
      Collections.addAll(paths, listed.split(File.pathSeparator));
    }
    // The build tool brings JUnit's launcher and engines if the project does not.
    for (Class<?> loaded : instrumentation.getAllLoadedClasses()) {
      if (!loaded.getName().matches("org\\.(junit|opentest4j|apiguardian)\\..*")) continue;
      CodeSource source = loaded.getProtectionDomain().getCodeSource();
      if (source != null && source.getLocation() != null) paths.add(pathOf(source.getLocation()));
    }
    return paths;
  }

  private static String pathOf(URL url) throws Exception {
    return new File(url.toURI()).getPath();
  }

  private static void note(OutputStream out, String kind, Object value) throws Exception {
    out.write((kind + " " + value + "\0").getBytes(StandardCharsets.UTF_8));
  }
}
