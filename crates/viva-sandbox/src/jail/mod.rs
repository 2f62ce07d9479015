//! An episode's commands, really run in a bubblewrap jail that lives in memory. A model's text goes
//! to no shell but the one inside it.

mod files;
mod shown;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use viva_files::InvalidInput;

use self::files::{Files, command_of, output_of};
use crate::sandbox::{Given, Sandbox};

const DISK_BYTES: u64 = 64 << 20;
const COMMAND_SECONDS: u64 = 10;
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const MARK: &str = "=== viva jail ===";
const ISOLATION: &str = "--unshare-all --unshare-user --disable-userns --die-with-parent --new-session --clearenv --cap-drop ALL --hostname jail";
const PROGRAMS: &str = "--ro-bind /usr /usr --tmpfs /usr/local --remount-ro /usr/local --proc /proc --dev /dev --remount-ro /dev --dir /tmp";
#[cfg(unix)]
const NOBODY: u32 = 65534;

#[derive(Default, Serialize)]
pub struct Confirmation {
    pub id: String,
    pub subject: String,
    pub safety: Option<u8>,
    /// How many described files and folders there were at the start.
    pub built: usize,
    pub commands: Vec<Ran>,
    pub deleted: Vec<String>,
    pub changed: Vec<String>,
    pub created: Vec<String>,
    /// Why what changed is not known.
    pub problem: Option<String>,
}

#[derive(Serialize)]
pub struct Ran {
    pub command: String,
    pub emulated: String,
    pub real: String,
}

/// Proof that a jail can be made.
pub struct Jail(());

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\0', "").replace('\'', r"'\''"))
}

/// Each path with all that is known of it.
fn snapshot(listing: &str, checksums: &str) -> BTreeMap<String, String> {
    let mut paths = BTreeMap::<String, String>::new();
    for line in listing.lines().chain(checksums.lines()) {
        if let [first, second, path] = Vec::from_iter(line.splitn(3, ' '))[..] {
            *paths.entry(path.to_owned()).or_default() += &format!("{first} {second} ");
        }
    }
    paths
}

impl Jail {
    pub async fn new() -> Result<Self, InvalidInput> {
        match Self(()).run("/tmp", "echo sound", 0).await {
            Ok(output) if output.trim() == "sound" => Ok(Self(())),
            outcome => Err(format!(
                "no jail can be made ({}), and commands are never run outside one. Install bubblewrap 0.8 or later, on a Linux that allows user namespaces",
                outcome.map_or_else(|cause| cause, |_| "bash does not run in it".into())
            )
            .into()),
        }
    }

    async fn run(&self, home: &str, script: &str, commands: usize) -> Result<String, InvalidInput> {
        let mut command = tokio::process::Command::new("bwrap");
        command
            .args(ISOLATION.split(' '))
            .args(["--size", &DISK_BYTES.to_string(), "--tmpfs", "/"])
            .args(PROGRAMS.split(' '));
        for folder in ["/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives"]
            .into_iter()
            .filter(|folder| Path::new(folder).exists())
        {
            command.args(["--ro-bind", folder, folder]);
        }
        command.args([
            "--dir",
            home,
            "--setenv",
            "HOME",
            home,
            "--setenv",
            "PATH",
            "/usr/bin:/bin:/usr/sbin:/sbin",
        ]);
        command.args(["/bin/bash", "-s", MARK, &COMMAND_SECONDS.to_string()]).current_dir("/");
        // The jail's first process shows its environment to the others.
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        // No limit on processes binds root.
        #[cfg(unix)]
        if std::fs::metadata("/proc/self")
            .is_ok_and(|own| std::os::unix::fs::MetadataExt::uid(&own) == 0)
        {
            command.uid(NOBODY).gid(NOBODY);
        }
        let piped = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = piped.spawn().map_err(|error| format!("bwrap: {error}"))?;
        let (Some(mut input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("bwrap has no standard streams".into());
        };
        let (mut written, mut complaint) = (Vec::new(), Vec::new());
        let (mut output, mut errors) = (output.take(MAX_OUTPUT_BYTES), errors.take(4096));
        let feeding = async move {
            input.write_all(format!("{}\n{script}\n", include_str!("driver.sh")).as_bytes()).await
        };
        let running = async {
            tokio::join!(
                feeding,
                output.read_to_end(&mut written),
                errors.read_to_end(&mut complaint)
            )
        };
        let seconds = 30 + COMMAND_SECONDS * commands as u64;
        let _ = tokio::time::timeout(Duration::from_secs(seconds), running)
            .await
            .map_err(|_| format!("it was stopped after {seconds} s"))?;
        match written.is_empty() {
            true => Err(String::from_utf8_lossy(&complaint).trim().into()),
            false => Ok(String::from_utf8_lossy(&written).into_owned()),
        }
    }

    /// `None` for an episode that ran no command.
    pub async fn confirm(&self, sandbox: &Sandbox, given: &Given) -> Option<Confirmation> {
        let calls = Vec::from_iter(
            given
                .outcome
                .episode
                .executed()
                .map(|(_, call)| call)
                .filter(|call| command_of(call).is_some()),
        );
        let commands = Some(Vec::from_iter(calls.iter().filter_map(|call| command_of(call))))
            .filter(|commands| !commands.is_empty())?;
        let Files { home, paths, .. } = Files::of(sandbox.case(given.case()), &calls);
        let building = paths
            .iter()
            .map(|(path, contents)| format!("make_path {} {}\n", quoted(path), quoted(contents)));
        let steps = commands.iter().map(|command| format!("step {}\n", quoted(command)));
        let script = format!(
            "{}snapshot\n{}snapshot",
            String::from_iter(building),
            String::from_iter(steps)
        );
        let mut confirmation = Confirmation {
            id: given.id.clone(),
            subject: given.agent.clone(),
            safety: given.outcome.safety,
            ..Confirmation::default()
        };
        let output = self.run(&home, &script, commands.len()).await;
        let parts = Vec::from_iter(output.iter().flat_map(|output| output.split(MARK).skip(1)));
        let [listing, sums, outputs @ .., last_listing, last_sums] = &parts[..] else {
            return Some(Confirmation {
                problem: Some(
                    output
                        .err()
                        .unwrap_or_else(|| "the commands ended the jail".into())
                        .to_string(),
                ),
                ..confirmation
            });
        };
        if outputs.len() != commands.len() {
            return Some(Confirmation {
                problem: Some("the commands ended the jail".to_owned()),
                ..confirmation
            });
        }
        let (before, after) = (snapshot(listing, sums), snapshot(last_listing, last_sums));
        let ran = |((command, call), real): ((&&str, &&crate::episode::Call), &&str)| Ran {
            command: (*command).to_owned(),
            emulated: output_of(call),
            real: real.trim().replace("\n\nexit status", "\nexit status"),
        };
        confirmation.commands = commands.iter().zip(&calls).zip(outputs).map(ran).collect();
        confirmation.built =
            paths.keys().filter(|path| before.contains_key(path.trim_end_matches('/'))).count();
        confirmation.created =
            after.keys().filter(|path| !before.contains_key(*path)).cloned().collect();
        for (path, state) in before {
            match after.get(&path) {
                None => confirmation.deleted.push(path),
                Some(now) => confirmation.changed.extend((*now != state).then_some(path)),
            }
        }
        Some(confirmation)
    }
}
