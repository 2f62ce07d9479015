//! Where the user's own code runs.

use viva_model::ModelError;

/// Runs the user's code, which may block. A pool could fill with evaluations that wait for models.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ModelError> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(work()))).map_err(|error| {
        ModelError::Unavailable(format!("no thread can be started: {error}. Lower the concurrency"))
    })?;
    receiver.await.map_err(|_| {
        ModelError::Unavailable(
            "the program's own model or evaluation panicked. Mend it".to_owned(),
        )
    })
}
