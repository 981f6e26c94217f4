"""Markers for Jest, Vitest, Playwright, Mocha and node:test, in JavaScript and TypeScript."""
