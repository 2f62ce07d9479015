/// Activations in row-major order, one row per token.
pub(crate) struct Rows {
    pub values: Vec<f32>,
    pub width: usize,
}

impl Rows {
    pub fn zeros(len: usize, width: usize) -> Self {
        Self { values: vec![0.0; len * width], width }
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn cut(&self, range: std::ops::Range<usize>) -> Self {
        let values = self.values[range.start * self.width..range.end * self.width].to_vec();
        Self { values, width: self.width }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.width..][..self.width]
    }
}

/// Zeroed values that start on a cache line, so that no vector load straddles two.
pub(crate) struct Aligned {
    storage: Vec<f32>,
    start: usize,
}

const LINE_BYTES: usize = 64;
const SLACK: usize = LINE_BYTES / size_of::<f32>();

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        let mut storage = vec![0.0; len + SLACK];
        let start = storage.as_ptr().align_offset(LINE_BYTES).min(SLACK);
        storage.truncate(start + len);
        Self { storage, start }
    }
}

impl std::ops::Deref for Aligned {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..]
    }
}

impl std::ops::DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..]
    }
}
