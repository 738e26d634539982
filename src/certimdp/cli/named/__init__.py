"""From the text of an argument to what it names: a simulator, a policy or some states."""
