"""OpenAI's API, answered on this computer. docs/server.md describes it."""
