//! Finds PDB files and names addresses, on any OS.
