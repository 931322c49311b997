"""Track the hidden variable that makes a plant drift, and control the plant with it."""
