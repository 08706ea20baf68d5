//! What a build adds for the checks. None of it changes the device's instructions.

/// The additions to one build. By default there are none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instrumentation {
    /// Whether the device's code gets a table that describes each of its accesses.
    pub site_table: bool,
    /// Whether the host's code gets the debug information by which findings name variables and their elements.
    pub variables: bool,
    /// Whether the host's code reports its accesses to the driver.
    pub host: bool,
}
