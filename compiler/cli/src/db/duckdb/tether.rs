//! Ends a child when etlc ends. No signal handler could: SIGKILL runs none.

use std::process::{Child, Command};

/// A shell that waits on a pipe from etlc, and kills its own process group when the pipe closes.
pub struct Tether(Child);

impl Tether {
    /// Puts `command` into the shell's group, which also holds the real client if `command` is only a wrapper.
    /// `None` if there is no shell.
    #[cfg(unix)]
    pub fn attach(command: &mut Command) -> Option<Self> {
        use std::{os::unix::process::CommandExt, process::Stdio};

        let mut shell = Command::new("sh");
        shell.args(["-c", "read -r _; kill -s KILL 0"]).process_group(0);
        let shell = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
        command.process_group(shell.id() as i32);
        Some(Self(shell))
    }

    #[cfg(not(unix))]
    pub fn attach(_: &mut Command) -> Option<Self> {
        None
    }
}

impl Drop for Tether {
    /// Waiting closes the pipe.
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
