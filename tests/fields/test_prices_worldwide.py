"""Instalments, used offers, members' and unit prices, net prices and ways to write an amount, in many languages."""

from decimal import Decimal

import pytest

from tests.page_types.pages import read

CASES = [
    ("<p>12x de <b>R$ 41,58</b></p><p class=price>R$ 499,00</p>", "499", "pt"),
    ('<p class="price-m">ab 24,92 €/Monat</p><p class=price>299,00 €</p>', "299", "de"),
    ("<p>From <span class=price>£20.79</span> a month</p><p class=price>£499.00</p>", "499", "en"),
    ("<p>4 interest-free payments of <span class=price>$31.25</span></p><p class=price>$125.00</p>", "125", "en"),
    ("<div>Fra <span class=price>229,-</span>/mnd</div><div class=price>5 490,-</div>", "5490", "nb-no"),
    ("<div><span class=price>199 kr/mån</span> i 24 mån</div><div class=price>4 290 kr</div>", "4290", "sv"),
    ("<div><span class=price>9,90 €/kk</span></div><div class=price>349,00 €</div>", "349", "fi"),
    ("<div><span class=price>89,90 zł</span> x 20 rat</div><div class=price>1 798,00 zł</div>", "1798", "pl"),
    ("<div>3 x <span class=price>33,00 €</span></div><div class=price>99,00 €</div>", "99", "fr"),
    ("<div><span class=price>€ 15,00</span> p/mnd</div><div class=price>€ 360,00</div>", "360", "nl"),
    ("<div><span class=price>от 1 250 ₽/мес</span></div><div class=price>14 990 ₽</div>", "14990", "ru"),
    ("<div>월 <span class=price>33,000원</span></div><div class=price>396,000원</div>", "396000", "ko"),
    ("<div class=price>$16.63/mo for 24 months</div><div class=price>$399.00</div>", "399", "en"),
    ("<p>Usato da <span class=price>89,00 €</span></p><p>Nuovo <span class=price>129,00 €</span></p>", "129", "it"),
    ("<div><div>Clubcard Price</div><div class=price>£3.00</div></div><div class=price>£4.50</div>", "4.5", "en"),
    ("<div><span class=price>£2.00</span> Nectar Price</div><div class=price>£2.75</div>", "2.75", "en"),
    ("<div><span class=price>1,49 €</span> mit Lidl Plus</div><div class=price>1,99 €</div>", "1.99", "de"),
    ("<div>Prime price <span class=price>$17.99</span></div><div class=price>$24.99</div>", "24.99", "en"),
    ("<div>Cena s Clubcard <span class=price>39,90 Kč</span></div><div class=price>59,90 Kč</div>", "59.9", "cs"),
    ("<p class=price>(12,45 € / kg)</p><p class=price>2,49 €</p>", "2.49", "de"),
    ("<p class=price>Jmf-pris 99,50 kr/kg</p><p class=price>19,90 kr</p>", "19.9", "sv"),
    ("<p class=price>Kilopris 149,50 kr</p><p class=price>29,90 kr</p>", "29.9", "da"),
    ("<p class=price>100 g = 1,20 €</p><p class=price>3,00 €</p>", "3", "de"),
    ("<p class=price>Prix au kilo : 18,00 €</p><p class=price>4,50 €</p>", "4.5", "fr"),
    ("<p class=price>25p per 100g</p><p class=price>£1.25</p>", "1.25", "en"),
    ("<p class=price>$0.21/count</p><p class=price>$12.49</p>", "12.49", "en"),
    ("<p class=price>£0.18 per wash</p><p class=price>£7.00</p>", "7", "en"),
    ("<p class=price>0,31 €/Stück</p><p class=price>9,30 €</p>", "9.3", "de"),
    ("<p class=price>Unit price: $0.35</p><p class=price>$8.40</p>", "8.4", "en"),
    ("<p class=price>100gあたり 98円</p><p class=price>490円</p>", "490", "ja"),
    ("<p class=price>£100.00 ex VAT</p><p class=price>£120.00 inc VAT</p>", "120", "en"),
    ("<p class=price>82,64 € excl. btw</p><p class=price>99,99 € incl. btw</p>", "99.99", "nl"),
    ("<p class=price>1,000円（税抜）</p><p class=price>1,100円（税込）</p>", "1100", "ja"),
    ("<p>Cena netto: <b>100,00 zł</b></p><p>Cena brutto: <b>123,00 zł</b></p>", "123", "pl"),
    ("<p class=price>7 874 Ft + ÁFA</p><p class=price>10 000 Ft</p>", "10000", "hu"),
    ("<p class=price>80,00 € χωρίς ΦΠΑ</p><p class=price>99,20 € με ΦΠΑ</p>", "99.2", "el"),
    ("<p class=price>٢٤٩ ر.س</p>", "249", "ar"),
    ("<p class=price>۱٬۲۵۰٬۰۰۰ تومان</p>", "1250000", "fa"),
    ("<p class=price>₹१,२९९</p>", "1299", "hi"),
    ("<p class=price>৳ ১,২০০</p>", "1200", "bn"),
    ("<p class=price>١٢٫٥٠ د.إ</p>", "12.5", "ar"),
    ("<p class=price>￥１，９８０</p>", "1980", "ja"),
    ("<p class=price>1.2万元</p>", "12000", "zh"),
    ("<p class=price>$.99</p>", "0.99", "en"),
    ("<p class=price>79p</p>", "0.79", "en-gb"),
    ("<p class=price>99¢</p>", "0.99", "en"),
    ("<p class=price>CHF –.85</p>", "0.85", "de-ch"),
    ("<p class=price>Fr. 12.–</p>", "12", "de-ch"),
    ("<p class=price>KWD 12.750</p>", "12.75", "en"),
    ("<p class=price>1,659 €/l</p>", "1.659", "de"),
    ("<p class=price>1.299 €</p>", "1299", "de"),
    ("<p class=price>$2.375</p>", "2.375", "en-US"),
    ("<p class=price>$2.375</p>", "2375", "es-cl"),
    ("<p class=price>19€99</p>", "19.99", "fr"),
]


@pytest.mark.parametrize(("prices", "expected", "language"), CASES)
def test_the_price_is_what_an_ordinary_shopper_pays(prices, expected, language):
    page = f'<html lang="{language}"><title>Vento X2</title><h1>Vento X2</h1>{prices}<button>Add to cart</button>'
    (offer,) = read(page, "product").item["offers"]
    assert Decimal(offer["price"]) == Decimal(expected)
    assert "regularPrice" not in offer


@pytest.mark.parametrize(
    ("prices", "expected"),
    [
        ("<p class=price>$4.50 / sq yard</p>", "4.50"),
        ("<p class=price>$129.900</p>", "129900"),
        ("<p class=price>$20.00/pair</p><p><del>$45.00</del></p>", "20.00"),
    ],
)
def test_a_rate_or_a_round_sum_on_its_own_is_the_price(prices, expected):
    assert read(f'<html lang="en"><h1>Vento X2</h1>{prices}', "product").item["offers"][0]["price"] == expected
