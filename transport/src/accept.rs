//! The answering side: takes connections, hands their requests to the handler, and returns its responses.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use quinn::{Endpoint, Incoming};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::connection::Connections;
use crate::frame::{Frame, Header};
use crate::join::message;
use crate::link::{WINDOW, cost};
use crate::stream::{FrameReader, FrameWriter, Side, greet};
use crate::{Gate, Handler, LinkError};

const HELLO_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CONNECTIONS: usize = 4096;
/// Above this many connections a caller must first prove its address, so that forged ones cannot take up the rest.
const VALIDATE_ABOVE: usize = 256;

/// Callers with no certificate that are heard at one time.
const MAX_JOINS: usize = 8;

/// A response, with the share of the connection's window that its request holds until it is written.
type Answer = (Frame, OwnedSemaphorePermit);

pub async fn run(endpoint: Endpoint, handler: Arc<dyn Handler>, gate: Arc<dyn Gate>, connections: Connections) {
    let joins = Arc::new(Semaphore::new(MAX_JOINS));
    while let Some(incoming) = endpoint.accept().await {
        let open = endpoint.open_connections();
        if open >= MAX_CONNECTIONS {
            incoming.refuse();
        } else if open >= VALIDATE_ABOVE && !incoming.remote_address_validated() {
            let _ = incoming.retry();
        } else {
            let (from, handler, gate) = (incoming.remote_address(), handler.clone(), gate.clone());
            let (connections, joins) = (connections.clone(), joins.clone());
            actix_rt::spawn(async move {
                let Err(reason) = answer(incoming, &*handler, &*gate, &connections, &joins).await;
                tracing::debug!(%from, %reason, "a connection from a peer ended");
            });
        }
    }
}

async fn answer(
    incoming: Incoming,
    handler: &dyn Handler,
    gate: &dyn Gate,
    connections: &Connections,
    joins: &Semaphore,
) -> Result<Infallible, LinkError> {
    let opening = async {
        let connection = incoming.await?;
        if connection.peer_identity().is_none() {
            let _turn = joins.try_acquire().map_err(|_| LinkError::Closed)?;
            return answer_join(&connection, handler, gate).await.and(Err(LinkError::Closed));
        }
        greet(connection, connections, Side::Answering).await
    };
    let halves = timeout(HELLO_TIMEOUT, opening).await.map_err(|_| LinkError::NoAnswer)??;
    serve(halves, handler, gate).await
}

/// A caller with no certificate gets one small request.
async fn answer_join(connection: &quinn::Connection, handler: &dyn Handler, gate: &dyn Gate) -> Result<(), LinkError> {
    let (mut send, mut receive) = connection.accept_bi().await?;
    let request = receive.read_to_end(message::MAX_BYTES).await.map_err(|_| LinkError::Protocol)?;
    let response = handler.handle_join(request.into()).await;
    gate.open().await;
    send.write_all(&response).await?;
    if send.finish().is_ok() {
        let _ = send.stopped().await;
    }
    Ok(())
}

/// Answers the requests of one stream until it fails.
pub async fn serve(
    (writer, reader): (FrameWriter, FrameReader),
    handler: &dyn Handler,
    gate: &dyn Gate,
) -> Result<Infallible, LinkError> {
    let (connection, (answered, answers)) = (reader.quic().clone(), unbounded_channel());
    tokio::select! {
        // First, so that what is still buffered does not enter a node whose endpoint has been stopped.
        biased;
        reason = connection.closed() => Err(reason.into()),
        failed = write_responses(writer, gate, answers) => failed,
        failed = read_requests(reader, handler, answered) => failed,
    }
}

/// Stops reading while a window's worth is unanswered, which bounds the memory of a peer that ignores the window.
async fn read_requests(
    mut reader: FrameReader,
    handler: &dyn Handler,
    answered: UnboundedSender<Answer>,
) -> Result<Infallible, LinkError> {
    let (window, caller) = (Arc::new(Semaphore::new(WINDOW)), reader.peer().clone());
    loop {
        let Frame { header: Header::Request(id), payload } = reader.next().await? else {
            return Err(LinkError::Protocol);
        };
        let share = window.clone().acquire_many_owned(cost(&payload) as u32);
        let share = reader.pause_for(share).await.map_err(|_| LinkError::Closed)?;
        let (response, answered) = (handler.handle(&caller, payload), answered.clone());
        actix_rt::spawn(async move {
            let _ = answered.send((Frame { header: Header::Response(id), payload: response.await }, share));
        });
    }
}

async fn write_responses(
    mut writer: FrameWriter,
    gate: &dyn Gate,
    mut answers: UnboundedReceiver<Answer>,
) -> Result<Infallible, LinkError> {
    let mut ready = Vec::new();
    while answers.recv_many(&mut ready, usize::MAX).await > 0 {
        let (batch, _shares): (Vec<_>, Vec<_>) = ready.drain(..).unzip();
        writer.write(batch, gate).await?;
    }
    Err(LinkError::Closed)
}
