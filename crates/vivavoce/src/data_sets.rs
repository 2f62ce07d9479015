//! Known data sets, each at a pinned address with a checksum.

use std::path::{Path, PathBuf};
use std::time::Duration;

use viva_files::Checksum::{self, GitBlob, Sha256};
use viva_files::{DownloadError, Downloader, Remote, Source};

use crate::failure::{Failure, Outcome};
use crate::progress::Progress;
use crate::terminal;

const HOST: &str = "https://raw.githubusercontent.com";
const XIEZHI: &str =
    "MikeGu721/XiezhiBenchmark/9c6ba468d1ede4dad84ccd8284264e75665c5fab/Tasks/Knowledge";
const MAX_BYTES: u64 = 1 << 30;
const PATIENCE: Duration = Duration::from_secs(30);

/// The name of the built-in bank.
pub const STARTER: &str = "starter";

pub struct DataSet {
    pub name: &'static str,
    pub description: &'static str,
    pub licence: &'static str,
    pub credit: &'static str,
    pub checksum: Checksum<'static>,
    folder: &'static str,
    file: &'static str,
}

const fn xiezhi(
    name: &'static str,
    description: &'static str,
    file: &'static str,
    checksum: Checksum<'static>,
) -> DataSet {
    DataSet {
        name,
        description,
        licence: "CC BY-NC-SA 4.0",
        credit: "Gu et al. 2023, the Xiezhi authors",
        checksum,
        folder: XIEZHI,
        file,
    }
}

pub const DATA_SETS: &[DataSet] = &[
    xiezhi(
        "xiezhi-specialty-en",
        "questions with at most three labels, English",
        "Benchmarks/test/xiezhi_spec_eng/xiezhi.v1.1.json",
        GitBlob("0f3ac54fc00e2eca9ea37477f412578295ace14e"),
    ),
    xiezhi(
        "xiezhi-specialty-zh",
        "questions with at most three labels, Chinese",
        "Benchmarks/test/xiezhi_spec_chn/xiezhi.v1.1.json",
        Sha256("7f677345da057933e4f1bd66216612cd9b4cf161ab1d49f67f70cd7d0875692c"),
    ),
    xiezhi(
        "xiezhi-interdiscipline-en",
        "questions with four labels or more, English",
        "Benchmarks/test/xiezhi_inter_eng/xiezhi.v1.1.json",
        GitBlob("6fcfd5973bbfed77156643fe2adda1ff767becf3"),
    ),
    xiezhi(
        "xiezhi-interdiscipline-zh",
        "questions with four labels or more, Chinese",
        "Benchmarks/test/xiezhi_inter_chn/xiezhi.v1.1.json",
        Sha256("a5c687e075bdb9dee46112d1ccc2258eafcce8c48b7e1bdc0968d7231cbf3f30"),
    ),
    xiezhi(
        "xiezhi-train-en",
        "questions for demonstrations, English",
        "Benchmarks/train/xiezhi_train_eng/xiezhi.v1.1.json",
        Sha256("a2ba9695c0ab269a7bf109c76e7fee41528890b0aef9e0390ec5291d122fa354"),
    ),
    xiezhi(
        "xiezhi-train-zh",
        "questions for demonstrations, Chinese",
        "Benchmarks/train/xiezhi_train_chn/xiezhi.v1.1.json",
        Sha256("dcc68fad30a1ce4411f45fd9d4c8e5daa26353c15980f7b854957738316b6206"),
    ),
    xiezhi(
        "xiezhi-meta",
        "questions labelled by people; noisy",
        "OtherXiezhiData_Noisy_ReviewOnly/xiezhi_meta/xiezhi.v1.json",
        GitBlob("be0c90c52fa6f7380d0b0c9276f3d0a91ee26afd"),
    ),
    xiezhi(
        "xiezhi-all",
        "the whole benchmark; noisy",
        "OtherXiezhiData_Noisy_ReviewOnly/xiezhi_all_noisy/xiezhi.v1.json",
        GitBlob("272598bce5247b01363823b8709b0ed378f47b3e"),
    ),
    xiezhi(
        "xiezhi-taxonomy-en",
        "the tree of disciplines, English",
        "discipline_taxonomy/subjects_tree_eng.json",
        Sha256("eb9c87decb5ca387ad428cf74704e6a09c4cf092389cae65002371ba7291bc1c"),
    ),
    xiezhi(
        "xiezhi-taxonomy-zh",
        "the tree of disciplines, Chinese",
        "discipline_taxonomy/subjects_tree_chn.json",
        Sha256("cf4ace9e2475f151a6a26e204b042b40935f07ad81a3b73333356a5caa264681"),
    ),
    xiezhi(
        "xiezhi-translations",
        "the disciplines' names, Chinese to English",
        "discipline_taxonomy/subjects_trans.json",
        Sha256("0ac3152b48a577f40156b636d81d889e307d6d81141cb71b9d0b33feb040e7de"),
    ),
];

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn find(name: &str) -> Option<&'static DataSet> {
    DATA_SETS.iter().find(|set| set.name.eq_ignore_ascii_case(name))
}

impl DataSet {
    pub fn url(&self) -> String {
        let host = setting("VIVA_DATA_MIRROR").unwrap_or_else(|| HOST.to_owned());
        format!("{}/{}/{}", host.trim_end_matches('/'), self.folder, self.file)
    }

    pub fn path(&self) -> PathBuf {
        let cache =
            || dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("viva").join("data");
        setting("VIVA_DATA_DIR")
            .map_or_else(cache, PathBuf::from)
            .join(format!("{}.json", self.name))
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
                terminal::warning(format!(
                    "{} did not match its checksum, and is now {}",
                    path.display(),
                    aside.display()
                ));
            }
            Err(_) => {}
        }
        terminal::note(format!(
            "pulling {} ({}); its licence is {}",
            self.name, self.credit, self.licence
        ));
        let remote = Remote {
            name: self.name,
            url: &self.url(),
            checksum: Some(self.checksum),
            max_bytes: MAX_BYTES,
        };
        let fetched = Downloader::new(None, PATIENCE)
            .and_then(|downloader| downloader.fetch(&remote, &path, &Progress::default()));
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
        None if name == STARTER => Ok(viva_exam::starter_bank()),
        None => Err(Failure::refused(format!(
            "{name}: there is no such file, folder or data set. Check the path, or see \
             `viva data list`"
        ))),
    }
}

/// What to [`open`] for an argument: a folder stands for the tables in it.
pub fn expand(argument: &Path) -> Outcome<Vec<PathBuf>> {
    Ok(if argument.is_dir() { viva_files::files_in(argument)? } else { vec![argument.to_owned()] })
}
