"""Find, skip and enable JUnit 4 and 5 tests, in Java and Kotlin."""
