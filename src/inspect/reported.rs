//! What a request's sender says of an image. It ends up in task definitions and messages, so it is
//! checked like any other input.

use crate::model::{Build, Inspection, KnownImage, Manifest, clip, is_digest, printable};

const MAX_REASON_BYTES: usize = 400;

/// What is known of `image`, from the stack's `own` answer and the sender's.
pub fn settled(image: &str, own: Inspection, reported: Option<&Inspection>) -> Inspection {
    let Inspection::Unknown(why) = own else { return own };
    let why = shown(&why);
    match reported {
        None => Inspection::Unknown(why),
        Some(Inspection::Missing) => Inspection::Missing,
        Some(Inspection::Unknown(also)) => {
            Inspection::Unknown(format!("{why}, and {}", shown(also)))
        }
        Some(Inspection::Known(known)) => match checked(image, known.clone()) {
            Ok(known) => Inspection::Known(known),
            Err(flaw) => Inspection::Unknown(format!("{why}, and as it was reported {flaw}")),
        },
    }
}

fn shown(reason: &str) -> String {
    clip(&printable(reason), MAX_REASON_BYTES)
}

fn checked(image: &str, KnownImage { digest, builds }: KnownImage) -> Result<KnownImage, String> {
    if !is_digest(&digest) {
        return Err("its digest is malformed".into());
    }
    if image.split_once('@').is_some_and(|(_, named)| named != digest) {
        return Err("its digest is not the one in its name".into());
    }
    if builds.len() > Manifest::MAX_BUILDS {
        return Err(format!("it has more than {} builds", Manifest::MAX_BUILDS));
    }
    let builds = builds.into_iter().map(Build::checked).collect::<Result<_, _>>()?;
    Ok(KnownImage { digest, builds })
}
