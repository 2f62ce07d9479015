//! The one decoder, over any back end.

use crate::backend::{Attention, Backend};
use crate::checkpoint::{Checkpoint, Layer, Parts, Residual, Shape};
use crate::error::Result;
use crate::pack::Pack;

pub(crate) trait Decode: Send + Sync {
    /// The log-probability of each of the pack's targets.
    fn log_probabilities(&self, pack: &Pack) -> Result<Vec<f32>>;
}

pub(crate) struct Decoder<B: Backend> {
    backend: B,
    shape: Shape,
    parts: Parts<B::Linear, B::Norm>,
}

impl<B: Backend> Decoder<B> {
    pub fn load(backend: B, checkpoint: &Checkpoint) -> Result<Box<dyn Decode>> {
        let shape = checkpoint.shape.clone();
        let parts = checkpoint.parts.try_map(
            |source| backend.load_linear(source),
            |source| backend.load_norm(source, &shape),
        )?;
        Ok(Box::new(Self { backend, shape, parts }))
    }

    fn embed(&self, pack: &Pack) -> Result<B::Rows> {
        let mut rows = self.backend.look_up(&self.parts.tokens, &pack.tokens)?;
        if let Some(table) = &self.parts.positions {
            rows = self.backend.add(rows, &self.backend.look_up(table, &pack.positions)?)?;
        }
        match &self.parts.input_norm {
            Some(norm) => self.backend.normalise(&rows, norm),
            None => Ok(rows),
        }
    }

    fn apply(
        &self,
        layer: &Layer<B::Linear, B::Norm>,
        attention: &Attention<'_, B>,
        rows: B::Rows,
    ) -> Result<B::Rows> {
        let backend = &self.backend;
        let residual = |input, normalised| {
            if self.shape.residual == Residual::Normalised { normalised } else { input }
        };

        let normalised = backend.normalise(&rows, &layer.attention_norm)?;
        let attended = backend.attend(&backend.project(&normalised, &layer.qkv)?, attention)?;
        let rows = backend.skip_rows(residual(rows, normalised), attention.first_query)?;
        let early_input = (self.shape.residual == Residual::Parallel)
            .then(|| backend.normalise(&rows, &layer.feed_norm));
        let rows = backend.project_onto(rows, &attended, &layer.attention_out)?;

        let normalised =
            early_input.unwrap_or_else(|| backend.normalise(&rows, &layer.feed_norm))?;
        let inner =
            backend.expand(&normalised, layer.gate.as_ref(), &layer.up, self.shape.activation)?;
        backend.project_onto(residual(rows, normalised), &inner, &layer.down)
    }
}

impl<B: Backend> Decode for Decoder<B> {
    fn log_probabilities(&self, pack: &Pack) -> Result<Vec<f32>> {
        let prepared = self.backend.prepare(pack, &self.shape)?;
        let mut rows = self.embed(pack)?;
        for (index, (layer, spec)) in self.parts.layers.iter().zip(&self.shape.layers).enumerate() {
            let attention = Attention {
                shape: &self.shape,
                pack,
                prepared: &prepared,
                head_norms: layer.head_norms.as_ref(),
                window: spec.window,
                scale: spec.scale,
                // Rows that are not read give the last layer nothing but keys and values.
                first_query: if index + 1 == self.parts.layers.len() { pack.first_read } else { 0 },
            };
            rows = self.apply(layer, &attention, rows)?;
        }
        let rows = self.backend.normalise(&rows, &self.parts.final_norm)?;
        let output = self.parts.output.as_ref().unwrap_or(&self.parts.tokens);
        self.backend.log_probabilities(&rows, output, &pack.targets)
    }
}
