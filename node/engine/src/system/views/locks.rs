//! `sys.dm_tran_locks`: the locks that sessions hold and wait for.

use std::collections::HashMap;

use duologue_txn::{LockMode, LockTarget, TransactionId};
use duologue_values::SqlType::{BigInt, Int};
use duologue_values::{Result, SqlType, Text};

use super::partitions::partition_id;
use super::{DESCRIPTION, SystemView, ViewRequest, paced, view};
use crate::query::context::Context;
use crate::system::lock_resource::{Resource, ResourceKind, Resources, mode_name};

/// Of one transaction's locks on keys. Nobody can take a lock while they are copied.
const MOST_LISTED: usize = 5000;

pub(super) const VIEWS: &[SystemView] = &[
    view! { "sys"."dm_tran_locks", for (lock, session, is_lasting) in await locks;
        resource_type: DESCRIPTION => lock.resource.kind.name();
        resource_subtype: DESCRIPTION => if lock.resource.kind == ResourceKind::Metadata { "CONVERSATION_GROUP" } else { "" };
        resource_database_id: Int, nullable => lock.resource.database.map(|id| id.0);
        resource_description: SqlType::nvarchar(256) => Text::from(lock.resource.name.unwrap_or_default()).slice(0..256);
        resource_associated_entity_id: BigInt, nullable => lock.resource.object.map(|(table, index)| partition_id(table.0, index));
        request_mode: DESCRIPTION => mode_name(lock.mode);
        request_type: DESCRIPTION => "LOCK";
        request_status: DESCRIPTION => if lock.is_granted { "GRANT" } else { "WAIT" };
        request_session_id: Int => i32::from(session);
        request_exec_context_id: Int => 0;
        request_request_id: Int => 0;
        request_owner_type: DESCRIPTION => if is_lasting { "SESSION" } else { "TRANSACTION" };
        request_owner_id: BigInt, nullable => lock.owner.0.cast_signed();
        lock_owner_address: SqlType::varbinary(8) => lock.owner.0.to_be_bytes().to_vec();
    },
];

struct Lock {
    owner: TransactionId,
    resource: Resource,
    mode: LockMode,
    is_granted: bool,
}

/// Each with its session, and whether it is the session's own and outlasts a transaction.
type Owned = (Lock, u16, bool);

fn locks(cx: &Context<'_>, _: &ViewRequest) -> Result<impl Future<Output = Result<Vec<Owned>>> + use<>> {
    let (node, catalog) = (cx.session.node.clone(), cx.session.catalog());
    Ok(async move {
        let (mut locks, mut resources) = (Vec::new(), Resources::new(&catalog));
        for database in catalog.databases() {
            locks.extend(node.broker().group_locks(database.id).await.into_iter().map(|report| {
                let name = Some(report.group.0.to_string().to_ascii_uppercase());
                let resource = Resource { database: Some(database.id), name, ..Resource::GROUP };
                Lock { owner: report.holder, resource, mode: LockMode::Exclusive, is_granted: true }
            }));
        }
        for (owner, LockTarget::Key(key) | LockTarget::Range { start: key, .. }, mode) in
            paced(node.kernel().held_locks(MOST_LISTED))
        {
            locks.push(Lock { owner, resource: resources.of(Some(&key)), mode, is_granted: true });
        }
        for wait in paced(node.kernel().lock_waits()) {
            locks.push(Lock {
                owner: wait.waiter,
                resource: resources.of(wait.key.as_ref()),
                mode: wait.mode,
                is_granted: false,
            });
        }
        let mut sessions = HashMap::new();
        for (number, presence) in node.roster.all() {
            let [transaction, lasting] = presence.lock_holders();
            sessions.extend([(transaction, (number, false)), (lasting, (number, true))]);
        }
        let owned = |lock: Lock| sessions.get(&lock.owner).map(|&(number, is_lasting)| (lock, number, is_lasting));
        Ok(paced(locks).filter_map(owned).collect())
    })
}
