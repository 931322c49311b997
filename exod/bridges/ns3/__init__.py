"""The agent's side of ns3-gym, so that an unmodified ns-3 simulation can use the daemon."""
