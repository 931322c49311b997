"""GPSARSA and GPTD as a policy and a critic that can run for ever."""
