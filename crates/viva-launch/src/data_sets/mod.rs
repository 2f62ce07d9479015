//! Known data sets, each at a pinned address with a checksum.

mod catalogue;

use std::path::{Path, PathBuf};
use std::time::Duration;

use viva_files::{Checksum, DownloadError, Downloader, Remote, Source};
use viva_store::Input;

use crate::failure::{Failure, Outcome};
use crate::log;

pub use self::catalogue::DATA_SETS;
pub use self::catalogue::DataSet;

const HOST: &str = "https://raw.githubusercontent.com";
const MAX_BYTES: u64 = 1 << 30;
const RETRIES: Duration = Duration::from_secs(30);

/// Names what an evaluation has built in.
pub const STARTER: &str = "starter";
/// Before a data set's name, it says that a file of that name is not meant.
pub const PREFIX: &str = "data:";

pub fn is_starter(argument: &Path) -> bool {
    let name = argument.to_string_lossy();
    name.trim_start_matches(PREFIX) == STARTER && !argument.exists()
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The set of that name, or those whose names go on with a slash.
pub fn members(name: &str) -> Vec<&'static DataSet> {
    let name = name.trim_start_matches(PREFIX);
    let is_member = |set: &&DataSet| {
        set.name.split('/').next().is_some_and(|first| first.eq_ignore_ascii_case(name))
    };
    find(name).map_or_else(|| DATA_SETS.iter().filter(is_member).collect(), |set| vec![set])
}

fn find(name: &str) -> Option<&'static DataSet> {
    DATA_SETS.iter().find(|set| set.name.eq_ignore_ascii_case(name.trim_start_matches(PREFIX)))
}

/// Whether it is one of Xiezhi's sets, under any name.
pub fn is_xiezhi(input: &Input) -> bool {
    let is_input = |set: &DataSet| match set.checksum {
        Checksum::Sha256(known) => known == input.sha256,
        other => other.matches(Path::new(&input.name)).unwrap_or(set.name == input.name),
    };
    DATA_SETS.iter().filter(|set| set.name.starts_with("xiezhi-")).any(is_input)
}

impl DataSet {
    pub fn url(&self) -> String {
        let host = setting("VIVA_DATA_MIRROR").unwrap_or_else(|| HOST.to_owned());
        format!("{}/{}/{}", host.trim_end_matches('/'), self.origin.folder, self.file)
    }

    pub fn path(&self) -> PathBuf {
        let cache =
            || dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("viva").join("data");
        setting("VIVA_DATA_DIR").map_or_else(cache, PathBuf::from).join(
            if self.name.contains('/') {
                self.name.to_owned()
            } else {
                format!("{}.json", self.name)
            },
        )
    }

    /// Downloads the set unless a sound copy is at hand.
    pub fn pull(&self) -> Outcome<PathBuf> {
        let path = self.path();
        match self.checksum.matches(&path) {
            Ok(true) => return Ok(path),
            Ok(false) => {
                // It may be the user's own edit, so it is set aside, not replaced.
                let aside = path.with_extension("json.changed");
                std::fs::rename(&path, &aside).map_err(|cause| {
                    self.failure(&DownloadError::Write { path: aside.clone(), cause })
                })?;
                log::warning(format!(
                    "{} did not match its checksum, and is now {}",
                    path.display(),
                    aside.display()
                ));
            }
            Err(_) => {}
        }
        log::note(format!(
            "pulling {} ({}); its licence is {}",
            self.name, self.origin.credit, self.origin.licence
        ));
        let remote = Remote {
            name: self.name,
            url: &self.url(),
            checksum: Some(self.checksum),
            max_bytes: MAX_BYTES,
        };
        let fetched = Downloader::new(None, RETRIES)
            .and_then(|downloader| downloader.fetch(&remote, &path, log::downloads()));
        fetched.map(|()| path).map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &DownloadError) -> Failure {
        let remedy = match error {
            DownloadError::Write { .. } => {
                "Free some space, or set VIVA_DATA_DIR to another folder".to_owned()
            }
            _ => format!(
                "Check the connection, set VIVA_DATA_MIRROR, or put a copy at {}",
                self.path().display()
            ),
        };
        Failure::refused(format!("{}: {error}. {remedy}", self.name))
    }
}

/// A file, standard input for `-`, or else a known data set, which is pulled on first use.
pub fn open(argument: &Path) -> Outcome<Source> {
    let name = argument.to_string_lossy();
    if argument.exists() || name == "-" {
        return Ok(Source::open(argument)?);
    }
    match find(&name) {
        Some(set) => Ok(Source::open(&set.pull()?)?.named(set.name)),

        None => Err(Failure::refused(format!(
            "{name}: there is no such file, folder or data set. Check the path, or see \
             `viva data list`"
        ))),
    }
}

/// Whether it names a data set, the starter or standard input.
pub fn is_known(name: &str) -> bool {
    [STARTER, "-"].contains(&name) || !members(name).is_empty()
}

/// Whether there is something to [`open`] or [`expand`].
pub fn exists(argument: &Path) -> bool {
    let name = argument.to_string_lossy();
    argument.exists() || name == "-" || !members(&name).is_empty()
}

/// What to [`open`] for an argument: a folder stands for its files of those kinds, and a data set for its files.
pub fn expand(argument: &Path, extensions: &[&str]) -> Outcome<Vec<PathBuf>> {
    let members = members(&argument.to_string_lossy());
    Ok(match argument {
        folder if folder.is_dir() => viva_files::files_in(folder, extensions)?,
        file if file.exists() || members.is_empty() => vec![file.to_owned()],
        _ => {
            let prefix = if argument.to_string_lossy().starts_with(PREFIX) { PREFIX } else { "" };
            members.iter().map(|set| format!("{prefix}{}", set.name).into()).collect()
        }
    })
}
