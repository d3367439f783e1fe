package io.pgfleet.wire;

import io.netty.buffer.ByteBuf;

/** A whole message, as gathered during a login or on the console. */
public record Message(byte type, ByteBuf body) {}
