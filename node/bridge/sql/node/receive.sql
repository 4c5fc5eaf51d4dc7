    -- It takes one message at a time until it knows that they are small. A queue that is off must not stop the others.
    SELECT @room = @room{number}, @top = 1, @bytes = 0, @received = 0;
    BEGIN TRY
        WHILE @received < @room AND @bytes < {most_bytes}
        BEGIN
            RECEIVE TOP (@top) priority, conversation_group_id, conversation_handle, message_sequence_number, service_name,
                service_contract_name, message_type_name, validation, message_body, message_enqueue_time, message_encoding,
                subject, traceparent
            FROM {queue} INTO @got;
            IF @@ROWCOUNT = 0 BREAK;
            INSERT duologue_bridge.messages SELECT @bridge, * FROM @got;
            SELECT @received += COUNT(*), @bytes += ISNULL(SUM(DATALENGTH(body)), 0) FROM @got;
            DELETE @got;
            SET @top = IIF(@bytes / @received > 16384, 1, IIF(@room - @received < 64, @room - @received, 64));
        END;
    END TRY
    BEGIN CATCH
        IF ERROR_NUMBER() <> 9617 THROW;
    END CATCH;
