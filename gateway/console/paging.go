package console

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// list is the answer of every list RPC.
type list[Item any] interface {
	GetItems() []Item
	GetNextCursor() string
}

// listing is one page of a list.
type listing[Item any] struct {
	Items []Item
	// First and Next lead to other pages, where there are such.
	First, Next string
}

const (
	pageSize    = 25
	largestPage = 200
)

func turnTo(request proto.Message, cursor string, limit int32) {
	m := request.ProtoReflect()
	m.Set(m.Descriptor().Fields().ByName("cursor"), protoreflect.ValueOfString(cursor))
	m.Set(m.Descriptor().Fields().ByName("limit"), protoreflect.ValueOfInt32(limit))
}

// paged returns the page that the address names. The rest of its query is the list's filter.
func paged[Item any, Request proto.Message, Response list[Item]](v *visit, call rpc[Request, Response], request Request) (listing[Item], error) {
	query := v.r.URL.Query()
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	fixed := proto.Clone(request)
	if err := fill(request, query); err != nil {
		return listing[Item]{}, err
	}
	proto.Merge(request, fixed) // The query cannot change whose list it is.
	turnTo(request, query.Get("cursor"), pageSize)
	response, err := call(v.ctx, request)
	page := listing[Item]{Items: response.GetItems()}
	if query.Has("cursor") {
		query.Del("cursor")
		page.First = "?" + query.Encode()
	}
	if next := response.GetNextCursor(); next != "" {
		query.Set("cursor", next)
		page.Next = "?" + query.Encode()
	}
	return page, err
}

// all returns a whole list, for those that people write and that so stay short.
func all[Item any, Request proto.Message, Response list[Item]](v *visit, call rpc[Request, Response], request Request) ([]Item, error) {
	items := []Item{}
	for cursor := ""; ; {
		turnTo(request, cursor, largestPage)
		response, err := call(v.ctx, request)
		if err != nil {
			return nil, err
		}
		items = append(items, response.GetItems()...)
		if cursor = response.GetNextCursor(); cursor == "" {
			return items, nil
		}
	}
}

// kept is [all] for a list that a page needs in several places.
func kept[Item any, Request proto.Message, Response list[Item]](items *[]Item, v *visit, call rpc[Request, Response], request Request) (_ []Item, err error) {
	if *items == nil {
		*items, err = all(v, call, request)
	}
	return *items, err
}
