//! The events in which a recorder describes the whole machine.

/// By provider and name: lists of files, of services, and of the versions of all loaded images.
const MACHINE_RUNDOWN: [(&str, &str); 4] = [
    ("FileIO", "Name"),
    ("FileIO", "FileRundown"),
    ("SystemConfig", "Services"),
    ("ImageID", "FileVersion"),
];

/// Whether events of this name can be about any process, though they carry the ids of the
/// recorder's own thread and have no field that tells which.
pub fn is_machine_rundown(provider: &str, name: &str) -> bool {
    MACHINE_RUNDOWN.contains(&(provider, name))
}
