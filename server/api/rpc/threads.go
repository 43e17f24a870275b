package rpc

import (
	"context"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/store/eventlog"
)

// Threads implements [bothyv1.ThreadServiceServer].
type Threads struct {
	Chat *chat.Service
}

// CreateThread implements [bothyv1.ThreadServiceServer].
func (s Threads) CreateThread(ctx context.Context, r *bothyv1.CreateThreadRequest) (*bothyv1.CreateThreadResponse, error) {
	n := chat.NewThread{Channel: ids.Of(r.GetChannelId()), Title: strings.TrimSpace(r.GetTitle()), Parent: ids.Of(r.GetParentMessageId())}
	if first := r.GetFirstMessage(); first != nil {
		n.First = &chat.Draft{Content: first.GetContentMd(), ClientMsgID: first.ClientMsgId}
	}
	posted, err := s.Chat.CreateThread(ctx, actorOf(ctx), n)
	if err != nil {
		return nil, err
	}
	noteReplay(ctx, posted)
	thread, err := s.Chat.Thread(ctx, posted.Thread)
	return &bothyv1.CreateThreadResponse{Thread: countedThreadOf(thread), FirstMessage: messageOf(posted.Message)}, err
}

// GetThread implements [bothyv1.ThreadServiceServer].
func (s Threads) GetThread(ctx context.Context, r *bothyv1.GetThreadRequest) (*bothyv1.Thread, error) {
	return answer(countedThreadOf)(s.Chat.Thread(ctx, ids.Of(r.GetThreadId())))
}

// ListThreads implements [bothyv1.ThreadServiceServer].
func (s Threads) ListThreads(ctx context.Context, r *bothyv1.ListThreadsRequest) (*bothyv1.ListThreadsResponse, error) {
	items, next, err := page(r,
		func(before ids.ID, limit int32) ([]chat.Thread, error) {
			return s.Chat.Threads(ctx, ids.Of(r.GetChannelId()), before, limit)
		},
		func(row chat.Thread) ids.ID { return row.ID }, countedThreadOf)
	return &bothyv1.ListThreadsResponse{Items: items, NextCursor: next}, err
}

// UpdateThread implements [bothyv1.ThreadServiceServer].
func (s Threads) UpdateThread(ctx context.Context, r *bothyv1.UpdateThreadRequest) (*bothyv1.Thread, error) {
	return answer(countedThreadOf)(s.Chat.RenameThread(ctx, actorOf(ctx), ids.Of(r.GetThreadId()), strings.TrimSpace(r.GetTitle())))
}

// MoveThread implements [bothyv1.ThreadServiceServer].
func (s Threads) MoveThread(ctx context.Context, r *bothyv1.MoveThreadRequest) (*bothyv1.Thread, error) {
	return answer(countedThreadOf)(s.Chat.MoveThread(ctx, actorOf(ctx), ids.Of(r.GetThreadId()), ids.Of(r.GetTargetChannelId())))
}

func threadOf(t eventlog.Thread) *bothyv1.Thread {
	return &bothyv1.Thread{
		Id: t.ID.String(), ChannelId: t.ChannelID.String(), Kind: string(t.Kind), Title: t.Title,
		ParentMessageId: optional(t.ParentMessageID.String()), LastSeq: t.LastSeq,
		CreatedBy: t.CreatedBy.String(), CreatedAt: timestamppb.New(t.CreatedAt), ActiveAt: timestamppb.New(t.ActiveAt),
	}
}

func countedThreadOf(t chat.Thread) *bothyv1.Thread {
	thread := threadOf(t.Thread)
	thread.MessageCount = &t.MessageCount
	return thread
}
