"""Markers for JUnit 4 and 5, in Java and Kotlin."""
