package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/storage/wire"
	"tidemark/internal/txn/ship"
	"tidemark/internal/txn/tenure"
)

// localConversion is a back end's part of a clusterConversion.
type localConversion struct {
	*storage.Conversion
	// mu is held for writing while the copy changes, and for reading while it is lent to another node.
	mu sync.RWMutex
}

func (f *frontEnd) serveConversion(ctx context.Context, stream *rpc.Stream) error {
	order, err := rpc.RecvValue[convertOrder](stream)
	if err != nil {
		return err
	}
	conversion := &localConversion{Conversion: f.node.store.NewConversion(order.From, order.To)}
	f.conversions.Store(order.ID, conversion)
	defer func(id uint64) {
		f.conversions.CompareAndDelete(id, conversion)
		conversion.mu.Lock()
		defer conversion.mu.Unlock()
		conversion.Close()
	}(order.ID)
	for err == nil {
		news, done := convertNews{Final: true, Run: f.node.log.Run()}, make(chan error, 1)
		go func() { done <- f.convert(ctx, conversion, order, &news) }()
		for working := true; working; {
			select {
			case err = <-done:
				working = false
			case <-time.After(progressInterval):
				_ = rpc.SendValue(stream, &convertNews{Progress: conversion.Progress()}) // a broken stream ends ctx
			}
		}
		if news.Progress = conversion.Progress(); err == nil {
			err = rpc.SendValue(stream, &news)
		}
		if err == nil {
			order, err = rpc.RecvValue[convertOrder](stream)
		}
	}
	return err
}

func (f *frontEnd) convert(ctx context.Context, conversion *localConversion, order *convertOrder, news *convertNews) (err error) {
	defer sqlerr.Recover(&err)
	n := f.node
	if err := n.log.AwaitVersion(ctx, order.Version); err != nil {
		return fmt.Errorf("back end %d %w: %w", n.log.Self(), rpc.ErrUnreachable, err)
	}
	if order.Lock == 0 {
		conversion.mu.Lock()
		defer conversion.mu.Unlock()
		news.Restarted, err = conversion.CatchUp(ctx, order.Partitions)
		return err
	}
	defer f.installed.Store(order.Lock, catalog.TabletsOf(storage.Renumbered(order.Partitions, order.First)))
	conversion.Borrow = func(tablet catalog.ID, buckets []catalog.ID) (storage.Write, error) {
		return f.borrow(ctx, order, tablet, buckets)
	}
	news.Installed, err = conversion.Install(order.Partitions, order.First, order.Version, n.lastCommit)
	return cmp.Or(err, n.store.Sync())
}

// dropUnswitched deletes the converted rows of the switches that did not come about.
func (f *frontEnd) dropUnswitched() (err error) {
	f.installed.Range(func(lock, tablets any) bool {
		var over bool
		if f.inspect(func(s *machineState) { over = s.Book.Void(lock.(tenure.Ticket)) }); over {
			f.installed.Delete(lock)
			err = f.node.store.Uninstall(tablets.([]catalog.ID))
		}
		return err == nil
	})
	return err
}

// borrow gets converted rows of a tablet from the first of its replicas that has them all.
func (f *frontEnd) borrow(ctx context.Context, order *convertOrder, tablet catalog.ID, buckets []catalog.ID) (rows storage.Write, err error) {
	var request wire.Writer
	request.Uint(order.ID)
	request.Uint(uint64(tablet))
	request.Uint(f.node.lastCommit(tablet))
	ship.AppendIDs(&request, buckets)
	for _, node := range f.node.Catalog().Placement.Readable(tablet) {
		if node == f.node.log.Self() || !f.node.log.Alive(node) {
			continue
		}
		if rows, err = f.carrier.Pull(ctx, lendMethod, node, request); err == nil {
			return rows, nil
		}
	}
	return nil, errors.Join(storage.ErrBehind, err)
}

func (f *frontEnd) serveLoan(_ context.Context, stream *rpc.Stream) error {
	return ship.Give(stream, func(r *wire.Reader) (storage.Write, error) {
		found, running := f.conversions.Load(r.Uint())
		if !running {
			return nil, storage.ErrBehind
		}
		conversion := found.(*localConversion)
		conversion.mu.RLock()
		defer conversion.mu.RUnlock()
		return conversion.Lend(catalog.ID(r.Uint()), r.Uint(), ship.ReadIDs[catalog.ID](r))
	})
}
