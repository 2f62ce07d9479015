//! What some calls cost, as far as that is known.

use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Cost {
    /// Only models on this machine were called.
    Free,
    Known(f64),
    /// Some calls have no price, or no count of tokens.
    AtLeast(f64),
    #[default]
    Unknown,
}

impl Cost {
    /// Of the whole, never of a part.
    pub fn usd(self) -> Option<f64> {
        matches!(self, Self::Free | Self::Known(_)).then(|| self.known_part())
    }

    pub fn known_part(self) -> f64 {
        if let Self::Known(amount) | Self::AtLeast(amount) = self { amount } else { 0.0 }
    }

    pub fn at_least(amount: f64) -> Self {
        if amount > 0.0 { Self::AtLeast(amount) } else { Self::Unknown }
    }

    pub fn serialize_in_words<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::Free, |sum, part| {
            let amount = sum.known_part() + part.known_part();
            match (sum, part) {
                (Self::Free, other) | (other, Self::Free) => other,
                (Self::Known(_), Self::Known(_)) => Self::Known(amount),
                _ => Self::at_least(amount),
            }
        })
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Free => formatter.write_str("none"),
            Self::Known(amount) => formatter.write_str(&dollars(amount)),
            Self::AtLeast(amount) => write!(formatter, "at least {}", dollars(amount)),
            Self::Unknown => formatter.write_str("unknown"),
        }
    }
}

/// To the cent, or to three digits, so that a small cost never shows as none.
pub fn dollars(amount: f64) -> String {
    let decimals = if amount > 0.0 { (2.0 - amount.log10().floor()).clamp(2.0, 9.0) } else { 2.0 };
    format!("${amount:.*}", decimals as usize)
}
