package flakybot;

import java.util.Comparator;
import java.util.List;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.MethodOrdererContext;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs methods of one class on the JUnit Platform, in the order given. */
public final class Engine implements MethodOrderer {
  private static List<String> order;

  @Override
  public void orderMethods(MethodOrdererContext context) {
    context
        .getMethodDescriptors()
        .sort(Comparator.comparing(one -> order.indexOf(one.getMethod().getName())));
  }

  static void run(Class<?> owner, List<String> methods, Host.Result result) {
    order = methods;
    String last = methods.get(methods.size() - 1);
    PostDiscoveryFilter chosen =
        test -> {
          TestSource source = test.getSource().orElse(null);
          if (!(source instanceof MethodSource)) return FilterResult.included("it is no method");
          MethodSource method = (MethodSource) source;
          return FilterResult.includedIf(
              method.getClassName().equals(owner.getName())
                  && methods.contains(method.getMethodName()));
        };
    TestExecutionListener listener =
        new TestExecutionListener() {
          private boolean counts(TestIdentifier test) {
            TestSource source = test.getSource().orElse(null);
            return !(source instanceof MethodSource)
                || ((MethodSource) source).getMethodName().equals(last);
          }

          @Override
          public void executionSkipped(TestIdentifier test, String reason) {
            if (counts(test)) result.skipped = "" + reason;
          }

          @Override
          public void executionFinished(TestIdentifier test, TestExecutionResult ending) {
            if (!counts(test)) return;
            Throwable thrown = ending.getThrowable().orElse(new AssertionError("Failed"));
            switch (ending.getStatus()) {
              case SUCCESSFUL:
                result.passed |= test.isTest();
                break;
              case ABORTED:
                result.skipped = "" + thrown.getMessage();
                break;
              default:
                if (result.error == null) result.error = thrown;
            }
          }
        };
    LauncherDiscoveryRequestBuilder request =
        LauncherDiscoveryRequestBuilder.request()
            .selectors(DiscoverySelectors.selectClass(owner))
            .filters(chosen);
    if (methods.size() > 1 && System.getProperty("junit.jupiter.execution.order.random.seed") == null) {
      request
          .configurationParameter("junit.jupiter.testmethod.order.default", Engine.class.getName())
          .configurationParameter("junit.jupiter.execution.parallel.enabled", "false");
    }
    LauncherFactory.create().execute(request.build(), listener);
  }
}
