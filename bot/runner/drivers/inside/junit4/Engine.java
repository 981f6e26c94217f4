package flakybot;

import java.util.Comparator;
import java.util.List;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;

/** Runs methods of one class with JUnit 4, in the order given. */
final class Engine {
  /** Without a case's `[1]`. Empty for a class. */
  private static String methodOf(Description test) {
    return test.getMethodName() == null ? "" : test.getMethodName().replaceFirst("(?s)[\\[(].*", "");
  }

  static void run(Class<?> owner, List<String> methods, Host.Result result) {
    String last = methods.get(methods.size() - 1);
    Filter chosen =
        new Filter() {
          @Override
          public boolean shouldRun(Description test) {
            return methods.contains(methodOf(test))
                || test.getChildren().stream().anyMatch(this::shouldRun);
          }

          @Override
          public String describe() {
            return methods.toString();
          }
        };
    JUnitCore core = new JUnitCore();
    core.addListener(
        new RunListener() {
          private boolean isAborted;

          @Override
          public void testIgnored(Description test) {
            result.skipped = "it has @Ignore";
          }

          @Override
          public void testAssumptionFailure(Failure failure) {
            isAborted = true;
            result.skipped = "" + failure.getMessage();
          }

          @Override
          public void testFailure(Failure failure) {
            String method = methodOf(failure.getDescription());
            if (method.equals("initializationError")) result.skipped = "" + failure.getMessage();
            boolean counts = method.isEmpty() || method.equals(last);
            if (counts && result.error == null) result.error = failure.getException();
          }

          @Override
          public void testFinished(Description test) {
            result.passed |= !isAborted && methodOf(test).equals(last);
            isAborted = false;
          }
        });
    Comparator<Description> order = Comparator.comparing(test -> methods.indexOf(methodOf(test)));
    core.run(Request.aClass(owner).filterWith(chosen).sortWith(order));
  }
}
