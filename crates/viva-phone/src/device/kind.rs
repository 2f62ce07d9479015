//! The kinds of device, and all in which other code must treat them differently.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum DeviceKind {
    #[default]
    Browser,
    Android,
}

impl DeviceKind {
    /// Reads `browser` or `android[:SERIAL]`. The serial may be empty.
    pub fn parse(device: &str) -> Option<(Self, &str)> {
        let (name, serial) = device.split_once(':').unwrap_or((device, ""));
        match &*name.to_lowercase() {
            "android" => Some((Self::Android, serial)),
            "browser" if name == device => Some((Self::Browser, "")),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Android { "android" } else { "browser" }
    }

    /// Follows "needs" in a message.
    pub(crate) fn with_remedy(self) -> &'static str {
        match self {
            Self::Browser => "a browser. Give a URL as --device",
            Self::Android => "a phone. Give --device android",
        }
    }

    /// Whether it shows web pages, which have addresses and logins, and change by themselves.
    pub fn shows_pages(self) -> bool {
        self == Self::Browser
    }

    /// Whether each episode gets a new one, so that losing one takes nothing from the pool.
    pub(crate) fn starts_afresh(self) -> bool {
        self == Self::Browser
    }
}
