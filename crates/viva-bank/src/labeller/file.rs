//! A labeller as compressed JSON.

use std::io;
use std::io::{BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use viva_files::{InvalidInput, Source};

use super::calibration::Calibration;
use super::features::Vocabulary;
use super::svm::LinearSvm;
use super::{Labeller, tree_of};

const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Header {
    viva_labeller: u32,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    viva_labeller: u32,
    paths: Vec<Vec<String>>,
    calibration: Calibration,
    biases: Vec<f32>,
    /// Each term's hash and rarity.
    terms: Vec<(u64, f32)>,
    postings: Vec<Vec<(u16, i16)>>,
}

impl Labeller {
    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        let Self { paths, svm: LinearSvm { vocabulary, postings, biases }, calibration, .. } = self;
        let mut terms =
            Vec::from_iter(vocabulary.known.into_iter().map(|(term, (_, rarity))| (term, rarity)));
        // They are numbered in this order.
        terms.sort_unstable_by_key(|&(term, _)| term);
        let mut packer = BufWriter::new(GzEncoder::new(out, Compression::fast()));
        serde_json::to_writer(
            &mut packer,
            &Contents { viva_labeller: VERSION, paths, calibration, biases, terms, postings },
        )?;
        packer.into_inner().map_err(|error| error.into_error())?.finish().map(drop)
    }

    pub fn read(source: &Source) -> Result<Self, InvalidInput> {
        let foreign = || {
            format!(
                "{} is not a labeller, or is damaged. Make one with `viva bank train`",
                source.name()
            )
        };
        let contents = serde_json::from_slice::<Contents>(source.bytes()).ok();
        let version = contents.as_ref().map(|contents| contents.viva_labeller);
        let version = version
            .or_else(|| Some(serde_json::from_slice::<Header>(source.bytes()).ok()?.viva_labeller));
        viva_files::check_version(&version.into(), VERSION.into(), source.name())?;
        let Contents { paths, calibration, biases, terms, postings, .. } =
            contents.ok_or_else(foreign)?;
        let is_sound = paths.len() == biases.len()
            && paths.is_sorted()
            && paths.iter().all(|path| (1..=calibration.weights.len()).contains(&path.len()))
            && terms.len() == postings.len()
            && postings.iter().flatten().all(|&(label, _)| usize::from(label) < paths.len());
        is_sound.then_some(()).ok_or_else(foreign)?;
        let vocabulary = Vocabulary {
            known: terms
                .into_iter()
                .zip(0..)
                .map(|((term, rarity), number)| (term, (number, rarity)))
                .collect(),
        };
        Ok(Self {
            tree: tree_of(&paths),
            paths,
            svm: LinearSvm { vocabulary, postings, biases },
            calibration,
        })
    }
}
