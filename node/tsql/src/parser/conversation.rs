//! The statements that work on conversations, and WAITFOR.

use super::{Parser, Result};
use crate::ParseErrorKind;
use crate::ast::{
    BeginDialog, Conversation, Ending, Expr, GetConversationGroup, LetterAction, NameOrVariable, Publish, Receive,
    ReceiveFilter, Related, SendMessage, StatementKind, Wait,
};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn conversation(&mut self) -> Result<StatementKind> {
        let statement = match self.upper().as_str() {
            "BEGIN" if self.next_is("DIALOG") => Conversation::BeginDialog(self.begin_dialog()?),
            "BEGIN" => self.begin_timer()?,
            "SEND" => Conversation::Send(self.send()?),
            "RECEIVE" => Conversation::Receive(self.receive()?),
            "GET" => Conversation::GetGroup(self.get_group()?),
            "MOVE" => self.move_conversation()?,
            "PUBLISH" => Conversation::Publish(self.publish()?),
            "RESUME" if self.next_is("CONVERSATION GROUPS") => {
                self.expect("RESUME CONVERSATION GROUPS WHERE")?;
                Conversation::ResumeWhere(self.condition()?)
            }
            "RESUME" => {
                self.expect("RESUME CONVERSATION GROUP")?;
                Conversation::Resume { group: self.expr()? }
            }
            "RESEND" | "DISCARD" => {
                let action =
                    self.expect_one(&[("RESEND", LetterAction::Resend), ("DISCARD", LetterAction::Discard)])?;
                self.expect("DEAD LETTERS WHERE")?;
                Conversation::DeadLetters { action, condition: self.condition()? }
            }
            _ if self.next_is("CONVERSATIONS") => {
                self.expect("END CONVERSATIONS WHERE")?;
                Conversation::EndWhere { condition: self.condition()?, cleans_up: self.eat("WITH CLEANUP") }
            }
            _ => self.end_conversation()?,
        };
        Ok(StatementKind::Conversation(Box::new(statement)))
    }

    pub(super) fn wait_for(&mut self) -> Result<StatementKind> {
        self.expect("WAITFOR")?;
        if self.eat("DELAY") {
            if self.kind() == Kind::Integer {
                return Err(self.expected("a time as a string, or a variable"));
            }
            return self.boxed_expr().map(StatementKind::WaitForDelay);
        }
        if self.eat("TIME") {
            return self.boxed_expr().map(StatementKind::WaitForTime);
        }
        if !self.eat("(") {
            return Err(self.expected("DELAY, TIME or '('"));
        }
        let statement = if self.at("GET") {
            let get = self.get_group()?;
            Conversation::GetGroup(GetConversationGroup { wait: self.wait()?, ..get })
        } else {
            let receive = self.receive()?;
            Conversation::Receive(Receive { wait: self.wait()?, ..receive })
        };
        Ok(StatementKind::Conversation(Box::new(statement)))
    }

    /// `) [, TIMEOUT milliseconds]`
    fn wait(&mut self) -> Result<Wait> {
        self.skip_semicolons();
        self.expect(")")?;
        if !self.eat(",") {
            return Ok(Wait::Forever);
        }
        self.expect("TIMEOUT")?;
        self.expr().map(Wait::Timeout)
    }

    fn begin_dialog(&mut self) -> Result<BeginDialog> {
        self.expect("BEGIN DIALOG")?;
        self.eat("CONVERSATION");
        let handle_variable = self.variable()?;
        self.expect("FROM SERVICE")?;
        let from_service = self.name_or_variable()?;
        self.expect("TO SERVICE")?;
        if self.is_name_at(self.position) && !self.next_is("(") {
            return Err(self.expected("the target service as a string or a variable"));
        }
        let (to_service, broker_instance) = (self.expr()?, self.after(",", Self::expr)?);
        let contract = self.after("ON", |p| p.expect("CONTRACT").and_then(|()| p.name_or_variable()))?;
        let (mut related, mut lifetime, mut encryption) = (None, None, None);
        if self.eat_with_options() {
            let names = ["RELATED_CONVERSATION", "RELATED_CONVERSATION_GROUP", "LIFETIME", "ENCRYPTION"];
            self.named_options(&names, |p, name| match name {
                "RELATED_CONVERSATION" => p.option(&mut related, |p| p.expr().map(Related::Conversation)),
                "RELATED_CONVERSATION_GROUP" => p.option(&mut related, |p| p.expr().map(Related::Group)),
                "LIFETIME" => p.option(&mut lifetime, Self::expr),
                _ => p.option(&mut encryption, Self::on_or_off),
            })?;
        }
        Ok(BeginDialog {
            handle_variable,
            from_service,
            to_service,
            broker_instance,
            contract,
            related,
            lifetime,
            encryption,
        })
    }

    /// One or more options with or without commas between. `option` is called at each name, with that name.
    pub(super) fn named_options(
        &mut self,
        names: &[&str],
        mut option: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        loop {
            let name = names.iter().find(|name| self.at(name)).ok_or_else(|| self.expected(&names.join(" or ")))?;
            option(self, name)?;
            if !self.eat(",") && !self.at_any(names) {
                return Ok(());
            }
        }
    }

    fn send(&mut self) -> Result<SendMessage> {
        self.expect("SEND ON CONVERSATION")?;
        let handles = if self.at("(") { self.parenthesized_list(Self::expr)? } else { vec![self.simple_value()?] };
        let (message_type, body) = self.type_and_body()?;
        let delay = self.after("WITH DELAY =", Self::expr)?;
        Ok(SendMessage { handles, message_type, body, delay })
    }

    fn publish(&mut self) -> Result<Publish> {
        self.expect("PUBLISH TO TOPIC")?;
        let (topic, subject, (message_type, body)) =
            (self.name_or_variable()?, self.after("SUBJECT", Self::expr)?, self.type_and_body()?);
        Ok(Publish { topic, subject, message_type, body })
    }

    fn type_and_body(&mut self) -> Result<(Option<NameOrVariable>, Option<Expr>)> {
        let message_type = self.after("MESSAGE", |p| p.expect("TYPE").and_then(|()| p.name_or_variable()))?;
        Ok((message_type, self.at("(").then(|| self.parenthesized_expr()).transpose()?))
    }

    fn receive(&mut self) -> Result<Receive> {
        self.expect("RECEIVE")?;
        let top = self.after("TOP", |p| if p.at("(") { p.parenthesized_expr() } else { p.simple_value() })?;
        let start = self.position;
        let items = self.list(|p| p.select_item(true))?;
        let assigns = self.items_assign(&items, start, ParseErrorKind::ReceiveMixesAssignment)?;
        self.expect("FROM")?;
        let queue = self.mentioned_name()?;
        if assigns && self.at("INTO") {
            return Err(self.error(ParseErrorKind::ReceiveAssignsWithInto));
        }
        let (into, filter) = (self.after("INTO", Self::variable)?, self.after("WHERE", Self::receive_filter)?);
        Ok(Receive { top, items, queue, into, filter, wait: Wait::No })
    }

    /// After WHERE.
    fn receive_filter(&mut self) -> Result<ReceiveFilter> {
        const FORMS: &str = "one test, of conversation_handle or conversation_group_id, with '='";
        let start = self.position;
        let column = if self.is_name_at(start) { self.name()?.to_ascii_lowercase() } else { String::new() };
        let filter = match column.as_str() {
            "conversation_handle" if self.eat("=") => ReceiveFilter::Conversation(self.expr()?),
            "conversation_group_id" if self.eat("=") => ReceiveFilter::Group(self.expr()?),
            _ => {
                self.position = start;
                return Err(self.syntax_error(FORMS));
            }
        };
        if self.at_any(&["AND", "OR"]) { Err(self.syntax_error(FORMS)) } else { Ok(filter) }
    }

    fn get_group(&mut self) -> Result<GetConversationGroup> {
        self.expect("GET CONVERSATION GROUP")?;
        let variable = self.variable()?;
        self.expect("FROM")?;
        Ok(GetConversationGroup { variable, queue: self.mentioned_name()?, wait: Wait::No })
    }

    fn move_conversation(&mut self) -> Result<Conversation> {
        self.expect("MOVE CONVERSATION")?;
        let handle = self.expr()?;
        self.expect("TO")?;
        Ok(Conversation::Move { handle, group: self.expr()? })
    }

    fn begin_timer(&mut self) -> Result<Conversation> {
        self.expect("BEGIN CONVERSATION TIMER")?;
        let handle = self.parenthesized_expr()?;
        self.expect("TIMEOUT =")?;
        Ok(Conversation::BeginTimer { handle, seconds: self.expr()? })
    }

    fn end_conversation(&mut self) -> Result<Conversation> {
        self.expect("END CONVERSATION")?;
        let handle = self.expr()?;
        let how = if !self.eat_with_options() {
            Ending::Plain
        } else if self.expect_one(&[("CLEANUP", true), ("ERROR", false)])? {
            Ending::Cleanup
        } else {
            self.expect("=")?;
            let code = self.expr()?;
            self.expect("DESCRIPTION =")?;
            Ending::Error { code, description: self.expr()? }
        };
        Ok(Conversation::End { handle, how })
    }
}
