//! 95% confidence intervals for bounded means.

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

impl Estimate {
    pub fn exactly(value: f64) -> Self {
        Self { value, low: value, high: value }
    }

    /// The normal interval.
    pub fn with_variance(value: f64, variance: f64) -> Self {
        let reach = Z * variance.max(0.0).sqrt();
        Self { value, low: value - reach, high: value + reach }
    }

    /// The mean of independent estimates. Their reaches add in squares, on each side apart, which
    /// keeps a lopsided interval lopsided (Zou and Donner's MOVER).
    pub fn mean_of(parts: &[Self]) -> Option<Self> {
        let count = Some(parts.len() as f64).filter(|&count| count > 0.0)?;
        let value = parts.iter().map(|part| part.value).sum::<f64>() / count;
        let reach = |end: fn(&Self) -> f64| {
            parts.iter().map(|part| (end(part) - part.value).powi(2)).sum::<f64>().sqrt() / count
        };
        Some(Self {
            value,
            low: value - reach(|part| part.low),
            high: value + reach(|part| part.high),
        })
    }

    /// `change` must keep numbers in their order.
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { value: change(self.value), low: change(self.low), high: change(self.high) }
    }
}

/// Interpolated linearly between sorted values.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let place = share * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    Some(below + (above - below) * place.fract())
}

/// The running mean and spread of independent observations.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    count: u64,
    mean: f64,
    squared_deviations: f64,
}

impl Tally {
    /// So many ones among `count` ones and zeros.
    pub fn of_share(ones: u64, count: u64) -> Self {
        let mean = ones as f64 / count.max(1) as f64;
        Self { count, mean, squared_deviations: count as f64 * mean * (1.0 - mean) }
    }

    /// As if `count` observations had given a mean with this variance.
    pub(crate) fn of_mean(mean: f64, variance: f64, count: u64) -> Self {
        Self { count, mean, squared_deviations: variance * (count as f64).powi(2) }
    }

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

    /// That of the observations themselves, not of their mean.
    pub fn variance(&self) -> f64 {
        self.squared_deviations / self.count.max(1) as f64
    }

    /// Wilson's score interval, extended from shares to any bounded quantity.
    ///
    /// A candidate mean is tested with the variance that the sample would have if just enough
    /// of its weight moved to the bound to give that mean. So the interval leans the way that
    /// skewed data need, stays within the bounds, and has width even when all values agree.
    pub fn estimate(&self, bounds: Bounds) -> Option<Estimate> {
        let value = self.mean()?;
        let count = self.count as f64;
        let variance = self.variance();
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
