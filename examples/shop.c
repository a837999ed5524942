// A program for the guide, which spends most of its time in a linear search that two functions call.
// Building it with -DCHECKSUM_ROUNDS=N makes one other function slower, so that there are two builds to compare.
#include <stdio.h>
#include <stdlib.h>

#ifndef CHECKSUM_ROUNDS
#define CHECKSUM_ROUNDS 100
#endif

// Most of the work would otherwise be inlined into main, which a larger program would not allow.
#define NOT_INLINED __attribute__((noinline))

enum { PRODUCT_COUNT = 4000, DEFAULT_ORDER_COUNT = 600000 };

static struct product {
    unsigned code, price, stock;
} products[PRODUCT_COUNT];

static struct product *find_product(unsigned code)
{
    struct product *product = products;
    while (product->code != code)
        product++;
    return product;
}

static unsigned checksum(unsigned value)
{
    for (unsigned round = 0; round < CHECKSUM_ROUNDS; round++)
        value = value * 31 + (value >> 7);
    return value;
}

NOT_INLINED static unsigned price_order(unsigned order)
{
    return find_product(order * 7 % PRODUCT_COUNT)->price;
}

NOT_INLINED static void restock(unsigned order)
{
    find_product(order * 13 % PRODUCT_COUNT)->stock++;
}

NOT_INLINED static unsigned sign_receipt(unsigned order, unsigned price)
{
    return checksum(order + price);
}

int main(int argc, char **argv)
{
    unsigned long order_count = argc > 1 ? strtoul(argv[1], NULL, 10) : DEFAULT_ORDER_COUNT;
    unsigned signature = 0;
    for (unsigned i = 0; i < PRODUCT_COUNT; i++)
        products[i] = (struct product){.code = i, .price = 100 + i % 900};
    for (unsigned order = 0; order < order_count; order++) {
        signature ^= sign_receipt(order, price_order(order));
        if (order % 3 == 0)
            restock(order);
    }
    printf("%lu orders, signature %u\n", order_count, signature);
    return 0;
}
