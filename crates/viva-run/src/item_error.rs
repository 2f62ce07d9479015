//! Why an attempt at an item cannot go on.

use viva_model::ModelError;
use viva_store::Unscored;

pub enum ItemError {
    /// It concerns this item, which is left without a score.
    Unscored(Unscored),
    /// It concerns a model or the set-up, and stops the run.
    Stop(ModelError),
}

impl ItemError {
    pub fn unscored(reason: &str, detail: impl ToString) -> Self {
        Self::Unscored(Unscored::new(reason, detail.to_string()))
    }

    /// For `map_err`. An unscored item then says whose call failed.
    pub fn of(caller: &str) -> impl Fn(ModelError) -> Self {
        move |error| match Self::from(error) {
            Self::Unscored(cause) => {
                Self::unscored(&cause.reason, format!("{caller}: {}", cause.detail))
            }
            stop => stop,
        }
    }

    /// The outer error stops the run, and the inner one belongs in the item's record.
    pub fn split<T>(result: Result<T, impl Into<Self>>) -> Result<Result<T, Unscored>, ModelError> {
        match result.map_err(Into::into) {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Unscored(cause)) => Ok(Err(cause)),
            Err(Self::Stop(error)) => Err(error),
        }
    }
}

impl From<ModelError> for ItemError {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Overflow(_) => Self::unscored("overflow", error),
            ModelError::Unanswerable(_) => Self::unscored(Unscored::UNANSWERABLE, error),
            ModelError::Transient(_) => Self::unscored(Unscored::UNANSWERED, error),
            _ => Self::Stop(error),
        }
    }
}
