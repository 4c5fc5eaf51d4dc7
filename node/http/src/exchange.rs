//! What surrounds each request: an account and a fiber, the wait for the log, and an answer that leaves in pieces.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use actix_web::body::{BodySize, BoxBody, MessageBody};
use actix_web::dev::{Service, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::web::{Bytes, Data};
use duologue_governor::Account;
use duologue_values::ErrorKind;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::Api;
use crate::connections::Busy;
use crate::error::Failure;

/// One connection of HTTP/2 can carry any number.
const MOST_REQUESTS: usize = 8192;
/// actix copies whatever it is given to send.
const PIECE_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Exchanges {
    places: Arc<Semaphore>,
}

impl Default for Exchanges {
    fn default() -> Self {
        Self { places: Arc::new(Semaphore::new(MOST_REQUESTS)) }
    }
}

impl Exchanges {
    pub fn run<S>(
        &self,
        request: ServiceRequest,
        service: &S,
    ) -> impl Future<Output = actix_web::Result<ServiceResponse<Answer>>> + use<S>
    where
        S: Service<ServiceRequest, Response = ServiceResponse, Error = actix_web::Error, Future: 'static>,
    {
        let (busy, is_probe) = (Busy::with(&request), request.path() == "/readyz");
        let engine = request.app_data::<Data<Api>>().map(|node| node.engine.clone());
        let (work, places) = (service.call(request), self.places.clone());
        async move {
            let crowded =
                || ErrorKind::TooManyConnections.with(format!("A node takes {MOST_REQUESTS} requests at once."));
            let place = places.try_acquire_owned().map_err(|_| Failure::from(crowded()))?;
            let account = Account::default();
            let response = apart(account.clone(), work).await?;
            // No answer leaves before all that it may tell of is on disk. That a node is not ready tells of nothing.
            if let Some(engine) = engine
                && !(is_probe && response.status() == StatusCode::SERVICE_UNAVAILABLE)
            {
                engine.settled().await;
            }
            Ok(response.map_body(|_, rest| Answer { ready: Bytes::new(), rest, _held: (account, place, busy) }))
        }
    }
}

/// Runs `work` in a task of its own. If its client hangs up, it is then dropped on its fiber, where that can take its time.
async fn apart<T: 'static>(account: Account, work: impl Future<Output = T> + 'static) -> T {
    let (mut sender, result) = oneshot::channel();
    actix_web::rt::spawn(async move {
        let unless_abandoned = async {
            tokio::select! {
                biased;
                () = sender.closed() => {}
                result = work => drop(sender.send(result)),
            }
        };
        account.run(pin!(unless_abandoned)).await;
    });
    match result.await {
        Ok(result) => result,
        // The server is stopping.
        Err(_) => std::future::pending().await,
    }
}

pub struct Answer {
    ready: Bytes,
    rest: BoxBody,
    _held: (Account, OwnedSemaphorePermit, Option<Busy>),
}

impl MessageBody for Answer {
    type Error = <BoxBody as MessageBody>::Error;

    fn size(&self) -> BodySize {
        self.rest.size()
    }

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Result<Bytes, Self::Error>>> {
        while self.ready.is_empty() {
            let Some(more) = ready!(self.rest.as_pin_mut().poll_next(task)) else { return Poll::Ready(None) };
            self.ready = more?;
        }
        let length = self.ready.len().min(PIECE_BYTES);
        Poll::Ready(Some(Ok(self.ready.split_to(length))))
    }
}
