use serde::{Deserialize, Serialize};

/// How a checkpoint is run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub precision: Precision,
    pub accelerator: Accelerator,
    pub chat_template: TemplateUse,
    /// Belongs to the machine, so it is not stored with a run.
    #[serde(skip)]
    pub kernels: Kernels,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    #[default]
    F32,
    Bf16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Accelerator {
    #[default]
    Cpu,
    Cuda,
    Metal,
}

/// When a reply is scored in the model's chat template, if it has one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TemplateUse {
    /// Unless the model is known to be a base model.
    #[default]
    Auto,
    Always,
    Never,
}

/// Which code does the arithmetic on a CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kernels {
    /// Viva's own, on the widest vector instructions that the processor has.
    #[default]
    Native,
    /// Viva's own, on AVX2 even where the processor has AVX-512.
    Avx2,
    /// Viva's own, with the arithmetic of bf16 instructions on a processor that need not have them.
    EmulatedBf16,
    /// Viva's own, on instructions that every processor has.
    Portable,
    /// The candle operations that run on a GPU.
    Candle,
}
