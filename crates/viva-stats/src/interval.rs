/// The standard normal's 97.5th percentile.
pub(crate) const Z: f64 = 1.959_963_984_540_054;

/// The least and the greatest value that one observation can take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub min: f64,
    pub max: f64,
}

impl Bounds {
    pub const UNIT: Self = Self { min: 0.0, max: 1.0 };
}

/// A mean and its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// The running mean and spread of independent observations.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    count: u64,
    mean: f64,
    squared_deviations: f64,
}

impl Tally {
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        let step = value - self.mean;
        self.mean += step / self.count as f64;
        self.squared_deviations += step * (value - self.mean);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then_some(self.mean)
    }

    /// Wilson's score interval, extended from shares to any bounded quantity.
    ///
    /// A candidate mean is tested with the variance that the sample would have if just enough
    /// of its weight moved to the bound to give that mean. So the interval leans the way that
    /// skewed data need, stays within the bounds, and has width even when all values agree.
    pub fn estimate(&self, bounds: Bounds) -> Option<Estimate> {
        let value = self.mean()?;
        let count = self.count as f64;
        let variance = self.squared_deviations / count;
        let reach = |room: f64| {
            if room <= 0.0 {
                return 0.0;
            }
            let square = count + Z * Z;
            let linear = Z * Z * (room - variance / room);
            let root = (linear * linear + 4.0 * square * Z * Z * variance).sqrt();
            ((linear + root) / (2.0 * square)).clamp(0.0, room)
        };
        Some(Estimate {
            value,
            low: value - reach(value - bounds.min),
            high: value + reach(bounds.max - value),
        })
    }
}
