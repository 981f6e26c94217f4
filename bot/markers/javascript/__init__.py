"""Find, skip and enable JavaScript and TypeScript tests.

It supports Jest, Vitest, Playwright, Mocha and node:test, among others.
"""
