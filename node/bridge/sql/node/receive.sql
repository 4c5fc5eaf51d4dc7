    -- It takes one message at a time unless they seem small, and puts several back that are not. A queue that is off must not
    -- stop the others.
    SELECT @room = @room{number}, @top = 1, @most = 100, @bytes = 0, @received = 0;
    BEGIN TRY
        WHILE @received < @room AND @all_bytes < {most_bytes}
        BEGIN
            SAVE TRANSACTION step;
            RECEIVE TOP (@top) priority, conversation_group_id, conversation_handle, message_sequence_number, service_name,
                service_contract_name, message_type_name, validation, message_body, message_enqueue_time, message_encoding,
                subject, traceparent
            FROM {queue} INTO @got;
            IF @@ROWCOUNT = 0 BREAK;
            IF EXISTS (SELECT * FROM @got WHERE service COLLATE Latin1_General_BIN2 NOT IN (SELECT value FROM OPENJSON(@services)))
            BEGIN
                ROLLBACK TRANSACTION step;
                THROW 50000, 'A service that is not bridged has come to share a queue with one that is.', 1;
            END;
            SELECT @count = COUNT(*), @size = ISNULL(SUM(DATALENGTH(body)), 0) FROM @got;
            IF @count > 1 AND @size > {most_bytes}
            BEGIN
                ROLLBACK TRANSACTION step;
                SET @most = 1;
            END
            ELSE
            BEGIN
                IF @size > {most_bytes}
                BEGIN
                    SELECT @body = body, @at = 1 FROM @got;
                    UPDATE @got SET body = NULL;
                    WHILE @at <= @size
                    BEGIN
                        INSERT duologue_bridge.pieces VALUES (@bridge, @at, SUBSTRING(@body, @at, 1048576));
                        SET @at += 1048576;
                    END;
                    SET @body = NULL;
                END;
                INSERT duologue_bridge.messages SELECT @bridge, * FROM @got;
                SELECT @received += @count, @bytes += @size, @all_bytes += @size;
            END;
            DELETE @got;
            SET @top = IIF(@bytes > @received * 16384, 1, IIF(@room - @received < @most, @room - @received, @most));
        END;
    END TRY
    BEGIN CATCH
        IF ERROR_NUMBER() <> 9617 THROW;
    END CATCH;
