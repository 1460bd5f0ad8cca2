"""The default agent, which learns a model and improves its policy there."""
