//! The views of activation and event notifications.

use duologue_broker::MonitorReport;
use duologue_broker::catalog::Notification;
use duologue_values::Result;
use duologue_values::SqlType::{self, DateTime, Int, SmallInt, TinyInt};

use super::{local_datetime, utc_datetime_or_unset};
use crate::catalog::errors::Numbered;
use crate::query::context::Context;
use crate::state::tasks::RunningTask;
use crate::system::objects::ListedObject;
use crate::system::views::objects::parts;
use crate::system::views::{DESCRIPTION, NAME, SystemView, ViewRequest, view};

pub(crate) const VIEWS: &[SystemView] = &[
    view! { "sys"."event_notifications", for (queue, notification) in parts(notifications);
        name: NAME => &*notification.name;
        object_id: Int => notification.id.0;
        parent_class: TinyInt => 1;
        parent_class_desc: DESCRIPTION, nullable => "OBJECT_OR_COLUMN";
        parent_id: Int, entry_id => queue.id.0;
        create_date: DateTime => local_datetime(notification.created);
        modify_date: DateTime => local_datetime(notification.created);
        service_name: SqlType::nvarchar(256), nullable, binary => &*notification.service;
        broker_instance: NAME, nullable => notification.broker.unwrap_or(queue.database.options.broker).to_string();
        principal_id: Int, nullable => queue.owner().0;
        creator_sid: SqlType::varbinary(85), nullable => queue.database.sid_of(queue.owner()).filter(|_| notification.fans_in).map(|sid| sid.0.clone());
    },
    view! { "sys"."dm_broker_queue_monitors", for monitor in await monitors;
        database_id: Int, nullable => monitor.database.0;
        queue_id: Int, nullable => monitor.queue.0;
        state: SqlType::nvarchar(32), nullable => monitor.state.name();
        last_empty_rowset_time: DateTime, nullable => utc_datetime_or_unset(monitor.last_empty);
        last_activated_time: DateTime, nullable => utc_datetime_or_unset(monitor.last_activated);
        tasks_waiting: Int, nullable => i32::try_from(monitor.waiting_readers).unwrap_or(i32::MAX);
    },
    view! { "sys"."dm_broker_activated_tasks", for task in tasks;
        spid: Int, nullable => task.session;
        database_id: SmallInt, nullable => i16::try_from(task.database.0).ok();
        queue_id: Int, nullable => task.queue.0;
        procedure_name: SqlType::nvarchar(650), nullable => task.activation.procedure.as_deref();
        execute_as: Int, nullable => task.user.map(|user| user.0);
    },
];

fn notifications(entry: &ListedObject) -> Vec<Notification> {
    entry.database.queue(entry.id).map(|(_, options)| options.notifications.clone()).unwrap_or_default()
}

fn monitors(cx: &Context<'_>, _: &ViewRequest) -> Result<impl Future<Output = Result<Vec<MonitorReport>>> + use<>> {
    let broker = cx.session.node.broker().clone();
    Ok(async move { broker.monitors().await.numbered() })
}

fn tasks(cx: &Context<'_>, _: &ViewRequest) -> Result<Vec<RunningTask>> {
    Ok(cx.session.node.tasks.running())
}
