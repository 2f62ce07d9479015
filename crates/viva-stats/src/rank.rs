/// Where one entry stands among others. Tied entries share their places, and each figure is
/// the expected value over a random order of the tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    ahead: usize,
    /// The size of the tie, the entry itself included.
    tied: usize,
}

impl Place {
    /// The place of `score` among itself and `rivals`; higher is better.
    pub fn of(score: f64, rivals: impl IntoIterator<Item = f64>) -> Self {
        let mut place = Self { ahead: 0, tied: 1 };
        for rival in rivals {
            place.ahead += usize::from(rival > score);
            place.tied += usize::from(rival == score);
        }
        place
    }

    /// A place held alone, counted from 1.
    pub fn at(rank: usize) -> Self {
        Self { ahead: rank.saturating_sub(1), tied: 1 }
    }

    /// The place that a blind guess earns among `entries`.
    pub fn by_chance(entries: usize) -> Self {
        Self { ahead: 0, tied: entries.max(1) }
    }

    pub fn rank(self) -> f64 {
        self.ahead as f64 + (self.tied + 1) as f64 / 2.0
    }

    pub fn reciprocal_rank(self) -> f64 {
        let places = self.ahead + 1..=self.ahead + self.tied;
        places.map(|place| 1.0 / place as f64).sum::<f64>() / self.tied as f64
    }

    /// The probability of standing within the first `places`.
    pub fn hit(self, places: usize) -> f64 {
        places.saturating_sub(self.ahead).min(self.tied) as f64 / self.tied as f64
    }
}
