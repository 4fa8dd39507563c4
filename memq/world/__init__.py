"""The grid simulation: maps, rules, the engine and the oracle. It renders nothing."""
