//! `gatepost logs`.

mod daemon;
mod service;
mod steps;

pub use steps::Tail;

use crate::cli::application::{Application, Named};
use crate::cli::args::{Global, Logs};
use crate::cli::destination::Destination;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::screen::Screen;
use crate::model::listed;

pub fn run(global: &Global, screen: &Screen, args: &Logs) -> Outcome {
    let (cluster, services) = (args.cluster.as_ref(), args.service.as_slice());
    let named = Named { cluster, services, stands_alone: args.id.is_some() };
    let app = Application::find(screen, &args.app, named)?;
    let to = Destination::of(&app.cluster);
    if let Some(id) = &args.id {
        return to.reach(global, screen, async |session| steps::run(session, id, args).await);
    }
    let cluster = app.cluster()?;
    match &app.services[..] {
        _ if args.daemon.is_some() => {
            to.reach(global, screen, async |session| daemon::run(session, cluster, args).await)
        }
        [name] => {
            let request = service::request(cluster, name, args)?;
            to.reach(global, screen, async |session| {
                service::run(session, request, args.follow).await
            })
        }
        [] => Err(Failure::usage("give --service or --daemon")),
        several => {
            Err(Failure::usage(format!("give --service, to choose among {}", listed(several))))
        }
    }
}
