//! Images that are answers. A file's name, format and metadata can all name its maker, so a voter
//! gets only the pixels.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use viva_files::{InvalidInput, invalid};

const MAX_PIXELS: u64 = 40_000_000;
/// A longer side is scaled down to this.
const MAX_SIDE: u32 = 2048;

fn decoder(path: &Path) -> ImageResult<impl ImageDecoder> {
    ImageReader::open(path)?.with_guessed_format()?.into_decoder()
}

/// A file of answers must not be able to put the machine's other files before voters.
pub(crate) fn locate(folder: &Path, name: &str) -> Result<PathBuf, InvalidInput> {
    let unreadable = |cause: String| {
        format!("the image {name} cannot be read: {cause}. Name a PNG, JPEG or WebP file")
    };
    let path = folder.join(name).canonicalize().map_err(|error| unreadable(error.to_string()))?;
    if !folder.canonicalize().is_ok_and(|folder| path.starts_with(folder)) || !path.is_file() {
        return Err(invalid!(
            "the image {name} is not a file inside the answers' folder. Move it there"
        ));
    }
    let (width, height) =
        decoder(&path).map_err(|error| unreadable(error.to_string()))?.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        return Err(invalid!("the image {name} has over {MAX_PIXELS} pixels. Scale it down"));
    }
    Ok(path)
}

pub(crate) fn as_bare_png(path: &Path) -> ImageResult<Vec<u8>> {
    let mut decoder = decoder(path)?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    if image.width().max(image.height()) > MAX_SIDE {
        image = image.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    let mut png = Cursor::new(Vec::new());
    image.into_rgba8().write_to(&mut png, ImageFormat::Png)?;
    Ok(png.into_inner())
}
