use serde::{Deserialize, Serialize};
use viva_bank::Language;
use viva_model::Likelihood;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub options: Options,
    pub shots: usize,
    pub layout: Layout,
    pub score: Scoring,
    /// `None` follows each question.
    pub language: Option<Language>,
    pub seed: u64,
    pub limit: Option<usize>,
    /// How many times a model that ranks by instruction is asked each question.
    pub repeats: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Options {
    /// Each question is asked as written.
    Own,
    /// So many, a question's own included, in a seeded order.
    #[serde(untagged)]
    Widened(usize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Headline {
    Accuracy,
    #[default]
    Mrr,
}

impl Settings {
    pub(super) fn headline(&self) -> Headline {
        if self.options == Options::Own { Headline::Accuracy } else { Headline::Mrr }
    }
}

impl Headline {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Accuracy => "accuracy",
            Self::Mrr => "MRR",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Each option's text is scored as the model's reply.
    #[default]
    Probability,
    /// The model is asked to write the options' numbers in order.
    Instruction,
}

impl Method {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Probability => "probability",
            Self::Instruction => "instruction",
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]

pub struct Subject {
    pub name: String,
    pub method: Method,
    /// It takes each question together with the others that do. Any other has a stage to itself,
    /// so that only one such is in memory at a time.
    #[serde(rename = "sits_together")]
    pub shares_stage: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    Listed,
    Cloze,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scoring {
    Sum,
    Mean,
}

impl Scoring {
    pub(super) fn of(self, likelihood: &Likelihood) -> f64 {
        match self {
            Self::Sum => likelihood.logprob,
            Self::Mean => likelihood.logprob / likelihood.tokens.max(1) as f64,
        }
    }
}
